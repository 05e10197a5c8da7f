package parquet_test

import (
	"bytes"
	"math/big"
	"slices"
	"testing"
	"time"

	arrow "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/stretchr/testify/require"

	"sluice/internal/parquet"
	"sluice/internal/schema"
)

var null = schema.Value{Null: true}

func column(t *testing.T, name, sqlType string, args ...int) schema.Column {
	t.Helper()
	args = append(args, 0, 0)
	c := schema.Column{Name: name, Type: sqlType, Length: args[0], Precision: args[0], Scale: args[0]}
	if sqlType == "decimal" {
		c.Scale = args[1]
	}
	c, err := schema.Normalize(c)
	require.NoError(t, err)
	return c
}

func unscaled(digits string) schema.Value {
	n, _ := new(big.Int).SetString(digits, 10)
	high, low := new(big.Int).DivMod(n, new(big.Int).Lsh(big.NewInt(1), 64), new(big.Int))
	return schema.Value{High: high.Int64(), Int: int64(low.Uint64())}
}

func at(text string) schema.Value {
	parsed, err := time.ParseInLocation(time.RFC3339, text, time.UTC)
	if err != nil {
		panic(err)
	}
	return schema.Value{Time: parsed}
}

// write makes a file of n rows, and opens it with Apache's reader, which shares no code with the writer.
func write(t *testing.T, columns schema.Schema, timestamps string, n int, row func(i int) []schema.Value) (*file.Reader, parquet.Losses) {
	t.Helper()
	data, losses := writeBytes(t, columns, parquet.Options{Timestamps: timestamps, Target: 1 << 30}, n, row)
	r, err := file.NewParquetReader(bytes.NewReader(data))
	require.NoError(t, err)
	require.EqualValues(t, n, r.NumRows())
	return r, losses
}

func writeBytes(t testing.TB, columns schema.Schema, options parquet.Options, n int, row func(i int) []schema.Value) ([]byte, parquet.Losses) {
	t.Helper()
	var out bytes.Buffer
	w, err := parquet.NewWriter(&out, columns, options)
	require.NoError(t, err)
	batch := schema.NewBatch(columns)
	for i := range n {
		if batch.Append(row(i)) || i == n-1 {
			require.NoError(t, w.Write(batch))
			batch.Reset()
		}
	}
	losses, err := w.Close()
	require.NoError(t, err)
	return out.Bytes(), losses
}

// oneRow returns a batch of a single row.
func oneRow(columns schema.Schema, row ...schema.Value) *schema.Batch {
	batch := schema.NewBatch(columns)
	batch.Append(row)
	return batch
}

// signed reads a big-endian integer in two's complement.
func signed(b []byte) *big.Int {
	n := new(big.Int).SetBytes(b)
	if b[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
	}
	return n
}

type int96 struct{ julianDay, nanos int64 }

// readChunk returns the cells of one column chunk, with nil for NULL.
func readChunk(t *testing.T, r *file.Reader, group, i int) []any {
	t.Helper()
	chunk, err := r.RowGroup(group).Column(i)
	require.NoError(t, err)
	n := r.RowGroup(group).NumRows()
	switch c := chunk.(type) {
	case *file.BooleanColumnChunkReader:
		return cells(t, n, c.ReadBatch, func(v bool) any { return v })
	case *file.Int32ColumnChunkReader:
		return cells(t, n, c.ReadBatch, func(v int32) any { return int64(v) })
	case *file.Int64ColumnChunkReader:
		return cells(t, n, c.ReadBatch, func(v int64) any { return v })
	case *file.Float32ColumnChunkReader:
		return cells(t, n, c.ReadBatch, func(v float32) any { return v })
	case *file.Float64ColumnChunkReader:
		return cells(t, n, c.ReadBatch, func(v float64) any { return v })
	case *file.ByteArrayColumnChunkReader:
		return cells(t, n, c.ReadBatch, func(v arrow.ByteArray) any { return string(v) })
	case *file.FixedLenByteArrayColumnChunkReader:
		return cells(t, n, c.ReadBatch, func(v arrow.FixedLenByteArray) any { return signed(v).String() })
	case *file.Int96ColumnChunkReader:
		return cells(t, n, c.ReadBatch, func(v arrow.Int96) any { return int96{littleEndian(v[8:]).Int64(), littleEndian(v[:8]).Int64()} })
	}
	t.Fatalf("cannot read a %T", chunk)
	return nil
}

func littleEndian(b []byte) *big.Int {
	turned := make([]byte, len(b))
	for i := range b {
		turned[len(b)-1-i] = b[i]
	}
	return signed(turned)
}

func cells[T any](t *testing.T, n int64, read func(int64, []T, []int16, []int16) (int64, int, error), convert func(T) any) (out []any) {
	t.Helper()
	// A required column has no levels, and leaves these as they are.
	values, levels := make([]T, 1024), slices.Repeat([]int16{1}, 1024)
	for int64(len(out)) < n {
		total, _, err := read(int64(len(levels)), values, levels, nil)
		require.NoError(t, err)
		require.Positive(t, total)
		next := values
		for _, level := range levels[:total] {
			if level == 0 {
				out = append(out, nil)
			} else {
				out, next = append(out, convert(next[0])), next[1:]
			}
		}
	}
	return out
}

func readColumn(t *testing.T, r *file.Reader, i int) (out []any) {
	t.Helper()
	for group := range r.NumRowGroups() {
		out = append(out, readChunk(t, r, group, i)...)
	}
	return out
}
