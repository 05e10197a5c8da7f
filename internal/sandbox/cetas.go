package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// exportTable is CREATE EXTERNAL TABLE AS SELECT.
type exportTable struct {
	name  objectName
	names []string
	table externalTable
	query *query
	label string
}

// exportWriters stands for a pool's many writers. The last of them gets no rows, and still leaves a file.
const exportWriters = 4

var exportCodecs = map[string]struct {
	codec  compress.Compression
	suffix string
}{
	"":          {compress.Codecs.Uncompressed, ".parq"},
	snappyCodec: {compress.Codecs.Snappy, ".parq.snappy"},
	gzipCodec:   {compress.Codecs.Gzip, ".parq.gz"},
}

func (st exportTable) run(s *session) {
	s.beginDDL()
	c, rel := s.catalog(), s.plan().query(st.query, nil)
	c.checkFree(st.name)
	st.table.Exported = true
	columns := rel.columns(st.name, st.names, s.pool())
	c.validateExternal(&object{Name: st.name.name, Columns: columns, External: &st.table})
	checkDeclaredWidth(columns)
	format := c.outside.format(st.table.Format)
	switch {
	case format.Type != parquetFormat:
		panic(unsupported("exporting delimited text"))
	case !c.outside.source(st.table.Source).Hadoop:
		raise(110802, "110802;An internal DMS error occurred that caused this operation to fail. Details: HdfsBridge::createRecordWriter - ClassCastException: the data source needs TYPE = HADOOP.")
	case !strings.HasSuffix(st.table.Location, "/"):
		raise(46506, "The LOCATION of CREATE EXTERNAL TABLE AS SELECT must be a folder, ending in '/'.")
	}
	out := &export{intake: newIntake(s, columns, st.table.Rejects), codec: format.Codec}
	out.limitsRows, out.file.name = true, st.table.Location
	for _, column := range columns {
		node, encode := exportedAs(column)
		out.nodes, out.encoders = append(out.nodes, node), append(out.encoders, encode)
	}
	s.lockingRequest(st.label, true, func() {}, func(id int) {
		dir, err := s.server.storage.resolve(c.reach(&st.table))
		if err != nil {
			raiseNoAccess(err)
		}
		if holdsFiles(dir) {
			raise(15842, "Cannot create external table. External table location already exists. Location provided: '%s'.", st.table.Location)
		}
		out.prefix = filepath.Join(dir, fmt.Sprintf("QID%d_%s_", id, time.Now().UTC().Format("20060102_150405")))
		out.write(s.exposed(rel.rows(scanHint{})))
		s.write(func(e edit) { e.save(e.newExternalTable(st.name, columns, st.table)) })
	})
	s.doneCount(commandInsert, out.read-out.rejected)
}

func holdsFiles(dir string) (found bool) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error { // a folder that is not there holds none
		found = found || err == nil && !entry.IsDir()
		return nil
	})
	return found
}

// export deals rows out to files. Its intake rejects rows as it does on the way in.
type export struct {
	*intake
	nodes         schema.FieldList
	encoders      []func(value) value
	prefix, codec string
	writers       []*parquetWriter
}

// write leaves whole files behind even when it fails, so that only a count can tell that rows are missing.
func (x *export) write(in rows) {
	defer func() { _ = x.close() }() // an error is on its way already, or close has run
	for row := range in {
		if !x.admit(func() { x.take(row) }) {
			continue
		}
		for i, v := range x.row {
			if x.columns[i].Type.family == famText && strings.ContainsAny(v.s, "|\"\r\n") {
				x.fail("a value of column '%s' holds a delimiter, a quote or a line end", x.columns[i].Name)
			}
			if v.valid {
				x.row[i] = x.encoders[i](v)
			}
		}
		x.checkWritten(x.writer(int(x.read-1) % (exportWriters - 1)).add(x.row))
	}
	x.writer(exportWriters - 1)
	x.checkWritten(x.close())
}

func (x *export) take(row []value) {
	for i, v := range row {
		if x.row[i] = v; v.s == "" && x.columns[i].Type.family == famText {
			x.row[i] = null
		}
	}
}

func (x *export) writer(i int) *parquetWriter {
	for len(x.writers) <= i {
		// A client may remove an empty folder above this one meanwhile, which in blob storage would not matter.
		err := fs.ErrNotExist
		for tries := 0; tries < 10 && errors.Is(err, fs.ErrNotExist); tries++ {
			err = os.MkdirAll(filepath.Dir(x.prefix), 0o777)
		}
		x.checkWritten(err)
		format := exportCodecs[x.codec]
		w, err := createParquet(fmt.Sprintf("%s%d%s", x.prefix, len(x.writers), format.suffix), x.nodes, format.codec)
		x.checkWritten(err)
		x.writers = append(x.writers, w)
	}
	return x.writers[i]
}

func (x *export) close() (err error) {
	for _, w := range x.writers {
		err = errors.Join(err, w.close())
	}
	x.writers = nil
	return err
}

func (x *export) checkWritten(err error) {
	if err != nil {
		raiseNoAccess(err)
	}
}
