package convert

import (
	"errors"
	"fmt"
	"math"
	"time"

	"sluice/internal/datefmt"
	"sluice/internal/schema"
)

// timeParser returns the reading of text as a date or time of a column.
func timeParser(to schema.Column, format datefmt.Format) func(text string) (schema.Value, error) {
	fit, needsDate := timeFitter(to), to.Kind() != schema.Time
	return func(text string) (schema.Value, error) {
		m, ok := format.Parse(text)
		switch {
		case ok && m.HasDate == needsDate:
			return fit(m.Time)
		case ok && m.HasDate:
			return schema.Value{}, fmt.Errorf("has a date, which %s would drop", to.SQL())
		case ok:
			return schema.Value{}, errors.New("has no date")
		case format.Text != "":
			return schema.Value{}, fmt.Errorf("is not a date or time in the format %s", format.Text)
		}
		if dayFirst, monthFirst, ok := datefmt.Orders(text); ok {
			return schema.Value{}, fmt.Errorf("%w: which order are day and month in? Say so with --date-format '%s' or --date-format '%s'", ErrAmbiguous, dayFirst, monthFirst)
		}
		return schema.Value{}, errors.New("is not an ISO date or time; for another kind, give a pattern such as --date-format yyyy-MMM-dd")
	}
}

// timeFitter returns the test that refuses whatever SQL Server would round or drop.
func timeFitter(to schema.Column) func(t time.Time) (schema.Value, error) {
	const maxOffset = 14 * 3600
	lo, hi := to.KeyRange()
	within := func(seconds int64) bool { return seconds >= lo && seconds <= hi }
	kind, secondsStep, nanosStep := to.Kind(), to.KeyAtOrAfter(1), int(math.Pow10(9-to.Scale))
	return func(t time.Time) (schema.Value, error) {
		_, offset := t.Zone()
		switch {
		case offset != 0 && kind != schema.TimestampOffset:
			return schema.Value{}, fmt.Errorf("has an offset, which %s would drop", to.SQL())
		case kind != schema.Time && (!within(t.Unix()) || !within(t.Unix()+int64(offset))), max(offset, -offset) > maxOffset:
			return schema.Value{}, outOfRange(to)
		}
		nanos := t.Nanosecond()
		exact := nanos%nanosStep == 0 && t.Unix()%secondsStep == 0
		if to.Type == "datetime" {
			// It counts in 300ths of a second, which are written with three digits or with seven.
			tick := (nanos/100*300 + 5e6) / 1e7
			millis := (tick*10 + 1) / 3
			exact = tick < 300 && (nanos == millis*1e6 || nanos == (tick*1e7+150)/300*100)
			t = t.Add(time.Duration(millis*1e6 - nanos))
		}
		if !exact {
			return schema.Value{}, fmt.Errorf("is more precise than %s, which would round it", to.SQL())
		}
		return schema.Value{Time: t}, nil
	}
}
