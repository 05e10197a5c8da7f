package load

import (
	"fmt"
	"io"

	"sluice/internal/job"
	"sluice/internal/lake"
	"sluice/internal/parquet"
	"sluice/internal/schema"
)

// rewrittenPartSize is what Microsoft advises as the least for a Parquet file, which a pool divides by itself.
const rewrittenPartSize = 256 << 20

// parts are the files that one file is restaged as. None is visible until all are written.
type parts struct {
	w              *work
	prefix, suffix string
	staged         []lake.Staged
	open           lake.Stager
}

// begin starts the next part. Closing the parts ends it.
func (p *parts) begin() (io.WriteCloser, error) {
	stager, err := p.w.store.Stage(p.w.ctx, fmt.Sprintf("%s-%05d%s", p.prefix, len(p.staged), p.suffix), p.w.folder())
	if err == nil {
		p.open = stager
	}
	return p, err
}

func (p *parts) Write(b []byte) (int, error) { return p.open.Write(b) }

func (p *parts) Close() error {
	staged, err := p.open.Finish()
	if err == nil {
		p.staged, p.open = append(p.staged, staged), nil
	}
	return err
}

func (p *parts) commit() (count int, _ error) {
	for _, staged := range p.staged {
		if err := p.w.store.Commit(p.w.ctx, staged); err != nil {
			return 0, lostIsTransient(err)
		}
	}
	count, p.staged = len(p.staged), nil
	return count, nil
}

// abort drops what has not been committed. What it cannot goes with the job's folder.
func (p *parts) abort() {
	if p.open != nil {
		p.open.Abort()
	}
	for _, staged := range p.staged {
		_ = p.w.store.Discard(p.w.ctx, staged)
	}
}

// newWriter writes times as text, the one form in which a pool is known to keep every digit and the offset.
func newWriter(out io.Writer, columns schema.Schema) (*parquet.Writer, error) {
	return parquet.NewWriter(out, columns, parquet.Options{Timestamps: job.TimestampsText, Target: rewrittenPartSize})
}

// rowParts writes rows to parts.
type rowParts struct {
	parts
	columns schema.Schema
	waiting *schema.Batch
	writer  *parquet.Writer
}

func (r *rowParts) write(values []schema.Value) error {
	if !r.waiting.Append(values) {
		return nil
	}
	if err := r.flush(); err != nil || !r.writer.Full() {
		return err
	}
	return r.end()
}

func (r *rowParts) flush() (err error) {
	if r.waiting.Rows == 0 {
		return nil
	}
	if r.writer == nil {
		if _, err = r.begin(); err == nil {
			r.writer, err = newWriter(&r.parts, r.columns)
		}
	}
	if err != nil {
		return err
	}
	defer r.waiting.Reset()
	return r.writer.Write(r.waiting)
}

func (r *rowParts) end() error {
	if err := r.flush(); err != nil || r.writer == nil {
		return err
	}
	if _, err := r.writer.Close(); err != nil {
		return err
	}
	r.writer = nil
	return r.Close()
}

func (r *rowParts) abort() {
	if r.writer != nil {
		r.writer.Abandon()
	}
	r.parts.abort()
}
