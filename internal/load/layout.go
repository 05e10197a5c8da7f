package load

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"sluice/internal/convert"
	"sluice/internal/delimited"
	"sluice/internal/engine"
	"sluice/internal/parquet"
	"sluice/internal/schema"
	"sluice/internal/tsql"
)

// layout is what files that one statement can read have in common.
type layout struct {
	tsql.FileFormat
	Skip   int64   `json:"skip,omitempty"` // the last line that is not data
	Fields []field `json:"fields"`
	// Own is set for the files that Sluice has rewritten, whose dates and numbers are in its own style.
	Own bool `json:"own,omitempty"`
	// Groups is set for bulk copy.
	Groups []columnGroup `json:"groups,omitempty"`
}

type field struct {
	schema.Column
	Staged     schema.Column `json:"staged"`
	Target     int           `json:"target"` // its place among the table's columns, or unmatched
	PoolCannot string        `json:"pool_cannot,omitempty"`
	Unreadable string        `json:"unreadable,omitempty"`
}

const unmatched = -1

func (l layout) text() bool { return l.Delimiter != "" }

// matched returns the places of the fields that the table has.
func (l layout) matched() (places []int) {
	for i, f := range l.Fields {
		if f.Target != unmatched {
			places = append(places, i)
		}
	}
	return places
}

func (l layout) staged() (columns schema.Schema) {
	for i, f := range l.Fields {
		f.Staged.Name = tsql.StagedName(i)
		columns = append(columns, f.Staged)
	}
	return columns
}

// bind matches a layout's fields to the table's columns by name.
func (w *work) bind(l *layout) error {
	taken := map[int]string{}
	var extra, missing []string
	for i := range l.Fields {
		f := &l.Fields[i]
		if f.Target = slices.IndexFunc(w.Columns, func(c schema.Target) bool { return c.Name == f.Name }); f.Target == unmatched {
			f.Target = slices.IndexFunc(w.Columns, func(c schema.Target) bool { return delimited.Fold(c.Name) == delimited.Fold(f.Name) })
		}
		if f.Target == unmatched {
			f.Staged, extra = sized(f.Staged, schema.Column{}), append(extra, fmt.Sprintf("%.130q", f.Name))
			continue
		}
		to := w.Columns[f.Target]
		if first, twice := taken[f.Target]; twice {
			return fmt.Errorf("both %q and %q match the table's column %q", first, f.Name, to.Name)
		}
		if w.isSystem(to.Name) {
			return fmt.Errorf("it has the column %q, which the job has Sluice fill", f.Name)
		}
		if f.Unreadable != "" {
			return fmt.Errorf("column %q %s, so it cannot be loaded; leave it out of the table", f.Name, f.Unreadable)
		}
		if f.Kind() == schema.Float64 && to.Kind() == schema.Float32 {
			w.warn("Column %q is a double in the files and real in the table, which keeps about 7 digits.", to.Name)
		}
		f.Staged, taken[f.Target] = sized(f.Staged, to.Column), f.Name
	}
	if len(taken) == 0 {
		return fmt.Errorf("none of its columns (%s) is in %s", engine.Sample(extra), w.Table)
	}
	for i, c := range w.Columns {
		if _, has := taken[i]; w.isSystem(c.Name) {
			continue
		} else if !has && c.NeedsValue() {
			return fmt.Errorf("it has no column %q, which is NOT NULL in %s and has no default", c.Name, w.Table)
		} else if !has {
			missing = append(missing, fmt.Sprintf("%q", c.Name))
		}
	}
	if len(extra) > 0 {
		w.warn("%s lacks columns that the files have, so these were not loaded: %s.", w.Table, engine.Sample(extra))
	}
	if len(missing) > 0 {
		w.warn("Files lack columns that %s has, so these got their default or NULL: %s.", w.Table, engine.Sample(missing))
	}
	_, err := converters(w, *l, convert.New)
	return err
}

// sized gives a staged string or binary a length. It is one more than the target's, so that a longer value shows as such.
func sized(staged, to schema.Column) schema.Column {
	const scalarText = 100
	longest, long := map[string]int{"nvarchar": 4000, "varbinary": 8000}[staged.Type], to.Length
	if to.Kind() == schema.Binary && staged.Type == "nvarchar" && long != schema.Max {
		long = len("0x") + 2*long
	}
	switch {
	case longest == 0:
	case to.Type == "":
		staged.Length = longest
	case to.Kind() != schema.Text && to.Kind() != schema.Binary:
		staged.Length = scalarText
	case long == schema.Max || long > longest:
		staged.Length = schema.Max
	default:
		staged.Length = min(long+1, longest)
	}
	return staged
}

// converters returns the conversion of each matched field, for values or for vectors.
func converters[T convert.Func | *convert.Column](w *work, l layout, build func(schema.Column, schema.Target, convert.Style) (T, error)) (funcs []T, _ error) {
	style := w.styles(l)
	for _, i := range l.matched() {
		to := w.Columns[l.Fields[i].Target]
		f, err := build(l.Fields[i].Column, to, style(to.Name))
		if err != nil {
			return nil, refuse("column %q: %w", to.Name, err)
		}
		funcs = append(funcs, f)
	}
	return funcs, nil
}

// casts returns the SQL conversion of each matched field, or else why the pool cannot take the layout.
func (w *work) casts(l layout) (casts []tsql.Cast, obstacle string) {
	if w.bulk() {
		return w.bulkCasts(l)
	}
	style := w.styles(l)
	for i, f := range l.Fields {
		if cannot := cmp.Or(f.PoolCannot, f.Unreadable); cannot != "" {
			return nil, fmt.Sprintf("has the column %q, which %s", f.Name, cannot)
		}
		if f.Target == unmatched {
			continue
		}
		to := w.Columns[f.Target]
		s := style(to.Name)
		cast, ok := tsql.NewCast(i, f.Staged, to, s.Dates, s.Decimal)
		if !ok {
			return nil, fmt.Sprintf("has the column %q as %s, which a pool does not convert to %s exactly", f.Name, f.SQL(), to.SQL())
		}
		casts = append(casts, cast)
	}
	const maxColumns = 1024
	if width := tsql.DeclaredWidth(l.staged()); w.polyBase() && width > tsql.MaxPolyBaseRow {
		return nil, fmt.Sprintf("has columns that are %d bytes wide together, over PolyBase's limit of 1 MB a row", width)
	} else if len(l.Fields) > maxColumns {
		return nil, fmt.Sprintf("has more than %d columns", maxColumns)
	}
	return casts, ""
}

// hasIdentity reports whether a layout's files give the values of an IDENTITY column.
func (w *work) hasIdentity(l layout) bool {
	return slices.ContainsFunc(l.Fields, func(f field) bool { return f.Target != unmatched && w.Columns[f.Target].Identity })
}

// targets returns the table's column for each matched field.
func (w *work) targets(l layout) (columns schema.Schema) {
	for _, i := range l.matched() {
		columns = append(columns, w.Columns[l.Fields[i].Target].Column)
	}
	return columns
}

// after returns the layout of what comes of a layout's files by one way.
func (w *work) after(l layout, by way) (layout, error) {
	switch by {
	case split:
		return layout{FileFormat: tsql.FileFormat{Codec: "gzip", Delimiter: l.Delimiter}, Fields: l.Fields}, nil
	case rewritten:
		// The footer of an empty file says how a pool will see the full ones.
		var empty bytes.Buffer
		writer, err := newWriter(&empty, w.targets(l))
		if err == nil {
			_, err = writer.Close()
		}
		if err != nil {
			return l, engine.Invalid(err)
		}
		reader, err := parquet.OpenReader(bytes.NewReader(empty.Bytes()), int64(empty.Len()))
		if err != nil {
			return l, err
		}
		out := parquetLayout(reader)
		out.Codec, out.Own = "snappy", true
		for i, place := range l.matched() {
			f := &out.Fields[i]
			f.Target = l.Fields[place].Target
			f.Staged = sized(f.Staged, w.Columns[f.Target].Column)
		}
		if _, obstacle := w.casts(out); obstacle != "" {
			return l, refuse("%s %s; use --method copy", w.Table, obstacle)
		}
		return out, nil
	default:
		return l, nil
	}
}

func parquetLayout(r *parquet.Reader) (l layout) {
	if r.Codec == "snappy" || r.Codec == "gzip" {
		l.Codec = r.Codec
	}
	for _, f := range r.Fields {
		f.Nullable, f.Staged.Nullable = true, true
		l.Fields = append(l.Fields, field{Column: f.Column, Staged: f.Staged, PoolCannot: f.PoolCannot, Unreadable: f.Unreadable})
	}
	return l
}

func columnsOf(targets []schema.Target) (columns schema.Schema) {
	for _, t := range targets {
		columns = append(columns, t.Column)
	}
	return columns
}
