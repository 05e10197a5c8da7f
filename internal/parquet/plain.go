package parquet

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"sluice/internal/schema"
)

func plainBooleans(v *schema.Vector, room *buffer, _ *Loss) ([]byte, error) {
	out := room.take(int64(len(v.Ints)))
	for i, n := range v.Ints {
		out[i] = byte(min(uint64(n), 1))
	}
	return out, nil
}

func plain32(v *schema.Vector, room *buffer, _ *Loss) ([]byte, error) {
	out := room.take(4 * int64(len(v.Ints)))
	for i, n := range v.Ints {
		le.PutUint32(out[4*i:], uint32(n))
	}
	return out, nil
}

func plain64(v *schema.Vector, room *buffer, _ *Loss) ([]byte, error) {
	out := room.take(8 * int64(len(v.Ints)))
	for i, n := range v.Ints {
		le.PutUint64(out[8*i:], uint64(n))
	}
	return out, nil
}

func plainReals(v *schema.Vector, room *buffer, _ *Loss) ([]byte, error) {
	out := room.take(4 * int64(len(v.Ints)))
	for i, n := range v.Ints {
		le.PutUint32(out[4*i:], math.Float32bits(float32(math.Float64frombits(uint64(n)))))
	}
	return out, nil
}

var replacement = []byte(string(utf8.RuneError))

func plainText(v *schema.Vector, _ *buffer, loss *Loss) ([]byte, error) {
	replaced := func(text []byte) bool { return bytes.Contains(text, replacement) }
	if replaced(v.Data) {
		for value := range v.Short {
			if replaced(value) {
				loss.Replaced++
			}
		}
	}
	if slices.ContainsFunc(v.Long, replaced) {
		loss.Replaced++
	}
	return v.Data, nil
}

func plainDates(v *schema.Vector, room *buffer, _ *Loss) ([]byte, error) {
	out := room.take(4 * int64(len(v.Ints)))
	for i, second := range v.Ints {
		days, _ := splitDay(second)
		le.PutUint32(out[4*i:], uint32(days))
	}
	return out, nil
}

func plainInt96(v *schema.Vector, room *buffer, _ *Loss) ([]byte, error) {
	out := room.take(12 * int64(len(v.Ints)))
	for i, second := range v.Ints {
		days, seconds := splitDay(second)
		nanos, _ := schema.SplitFraction(v.High[i])
		le.PutUint64(out[12*i:], uint64(seconds*int64(time.Second)+nanos))
		le.PutUint32(out[12*i+8:], uint32(days+julianDayOf1970))
	}
	return out, nil
}

// plainTicks counts units since 1970.
func plainTicks(c schema.Column, unit time.Duration) plainer {
	perSecond, step := int64(time.Second/unit), uint32(unit)
	return func(v *schema.Vector, room *buffer, loss *Loss) ([]byte, error) {
		out := room.take(8 * int64(len(v.Ints)))
		for i, second := range v.Ints {
			nanos, offset := schema.SplitFraction(v.High[i])
			ticks := second*perSecond + int64(uint32(nanos)/step)
			if step == 1 && !time.Unix(0, ticks).Equal(time.Unix(second, nanos)) {
				return nil, fmt.Errorf("column %q holds %s, and nanos reach only from 1677 to 2262; use timestamps auto, int96 or text",
					c.Name, v.Moment(i).Format(c.Layout()))
			}
			if uint32(nanos)%step != 0 {
				loss.Digits++
			}
			if offset != 0 {
				loss.Offsets++
			}
			le.PutUint64(out[8*i:], uint64(ticks))
		}
		return out, nil
	}
}

// splitDay returns the whole days since 1970, and the seconds into the day.
func splitDay(unix int64) (days, seconds int64) {
	days, seconds = unix/secondsPerDay, unix%secondsPerDay
	if seconds < 0 {
		return days - 1, seconds + secondsPerDay
	}
	return days, seconds
}
