package convert

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sluice/internal/schema"
)

// edgeValues returns values at and just beyond the limits of every type of a form.
func edgeValues(from schema.Column) (values []schema.Value) {
	var numbers []int64
	for _, edge := range []int64{0, 255, 99_999, math.MaxInt16, math.MaxInt32, 999_999_999_999_999_999, math.MaxInt64 - 1} {
		numbers = append(numbers, edge, edge+1, -edge, -edge-1, -edge-2)
	}
	texts := []string{
		"", "abcd", "abcde", "éééé", "ééééé", "東京", "東京都", "😀😀", "😀😀a", "\xff", "ab\xc3", " 1 ", "<a/>", "<a>", "2020-01-01",
		"00112233-4455-6677-8899-aabbccddeeff", "00112233-4455-6677-8899-AABBCCDDEEFF", "00112233-4455-6677-8899-aabbccddeefg",
		"0011223-34455-6677-8899-aabbccddeeff", "00112233-4455-6677-8899-aabbccddee--",
	}
	switch from.Form() {
	case schema.FormInteger:
		for _, n := range numbers {
			values = append(values, schema.Value{Int: n})
		}
	case schema.FormDecimal:
		for _, n := range numbers {
			values = append(values, schema.Value{Int: n, High: n >> 63}, schema.Value{Int: n, High: n})
		}
		for _, digits := range []string{strings.Repeat("9", 38), "-" + strings.Repeat("9", 38)} {
			v, _ := schema.ParseDecimal([]byte(digits), schema.Column{Precision: 38})
			values = append(values, v, schema.Value{Int: v.Int + 1, High: v.High}, schema.Value{Int: v.Int - 1, High: v.High})
		}
		values = append(values, schema.Value{High: math.MinInt64})
	case schema.FormFloat:
		for _, f := range []float64{0, math.Copysign(0, -1), 1.5, math.MaxFloat32, math.NaN(), math.Inf(1), math.Inf(-1)} {
			values = append(values, schema.Value{Float: f})
		}
		if from.Type == "float" {
			values = append(values, schema.Value{Float: 0.1}, schema.Value{Float: 1e300}, schema.Value{Float: 5e-324})
		}
	case schema.FormMoment:
		for _, day := range []time.Time{{}, time.Date(1753, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(1900, 1, 1, 0, 0, 0, 0, time.UTC),
			time.Date(2079, 6, 7, 0, 0, 0, 0, time.UTC), time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)} {
			for _, off := range []time.Duration{0, 1, 100, 1000, 1e6, 3e6, 3_333_300, 7e6, 1e7, 997e6, 999e6, time.Second, time.Minute, 24 * time.Hour} {
				values = append(values, schema.Value{Time: day.Add(off)}, schema.Value{Time: day.Add(-off)})
			}
			values = append(values, schema.Value{Time: day.In(time.FixedZone("", 3600))})
		}
	case schema.FormText:
		for _, text := range texts {
			values = append(values, schema.Value{Text: text})
		}
	case schema.FormBinary:
		for _, text := range texts {
			values = append(values, schema.Value{Bytes: []byte(text)})
		}
	}
	return append(values, schema.Value{Null: true})
}

func TestVectorsConvertAsTheirValuesDo(t *testing.T) {
	var types []schema.Column
	for name := range strings.FieldsSeq("bit tinyint smallint int bigint real float money smallmoney uniqueidentifier date datetime smalldatetime xml") {
		types = append(types, column(t, name, 0, 0))
	}
	for _, scale := range []int{0, 3, 4, 7} {
		types = append(types, column(t, "time", 0, scale), column(t, "datetime2", 0, scale), column(t, "datetimeoffset", 0, scale),
			column(t, "decimal", 5+scale, scale), column(t, "decimal", 18, scale), column(t, "decimal", 38, scale))
	}
	for _, length := range []int{4, schema.Max} {
		types = append(types, column(t, "varchar", length, 0), column(t, "nvarchar", length, 0), column(t, "varbinary", length, 0))
	}
	random, kept, refused := rand.New(rand.NewPCG(1, 1)), 0, 0
	for _, from := range types {
		values := edgeValues(from)
		for _, into := range types {
			into.Nullable = random.IntN(4) > 0
			for _, page := range map[bool][]int{true: {1252, 932, 65001}, false: {0}}[into.Narrow()] {
				to := schema.Target{Column: into, CodePage: page}
				each, err := New(from, to, Style{})
				whole, wholeErr := NewColumn(from, to, Style{})
				require.Equal(t, err, wholeErr)
				for i := 0; err == nil && i < len(values); i++ {
					in := schema.Vector{Form: from.Form()}
					in.Append(&values[i])
					want, misfit := each(values[i])
					out, fits := whole.Convert(&in)
					if fits != (misfit == nil) {
						t.Fatalf("%+v from %s to %s fits in a vector: %t; by itself: %v", values[i], from.SQL(), to.SQL(), fits, misfit)
					}
					if !fits {
						refused++
						continue
					}
					expected := schema.Vector{Form: to.Form()}
					expected.Append(&want)
					if a, b := expected.Walk(), out.Walk(); !a.Next().Same(b.Next()) {
						t.Fatalf("%+v from %s to %s is %+v in a vector, and %+v by itself", values[i], from.SQL(), to.SQL(), out, want)
					}
					if out == &in {
						kept++
					}
				}
			}
		}
	}
	require.Greater(t, kept, 1000)
	require.Greater(t, refused, 1000)
}

func TestALongValueConvertsAfterShortOnes(t *testing.T) {
	whole, err := NewColumn(column(t, "varbinary", schema.Max, 0), schema.Target{Column: column(t, "nvarchar", schema.Max, 0)}, Style{})
	require.NoError(t, err)
	long := schema.Value{Bytes: []byte(strings.Repeat("a", schema.LongValue+1))}
	in := schema.Vector{Form: schema.FormBinary}
	in.Append(&schema.Value{Bytes: []byte("b")})
	in.Append(&long)
	out, fits := whole.Convert(&in)
	require.True(t, fits)
	walker := out.Walk()
	require.Equal(t, []string{"b", string(long.Bytes)}, []string{walker.Next().Text, walker.Next().Text})
}
