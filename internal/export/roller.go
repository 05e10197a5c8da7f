package export

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"math"
	"runtime"
	"strings"

	"sluice/internal/engine"
	"sluice/internal/job"
	"sluice/internal/lake"
	"sluice/internal/manifest"
	"sluice/internal/parquet"
	"sluice/internal/schema"
)

// collectEvery is a second or so of writing, beside which a collection costs little.
const collectEvery = 128 << 20

// lakeError marks a failure of the lake, which may pass, apart from a value that cannot be stored, which will not.
type lakeError struct{ error }

func (e lakeError) Unwrap() error { return e.error }

func ofLake(err error) error {
	if err == nil {
		return nil
	}
	return lakeError{err}
}

// roller writes rows to staged files, and begins another whenever one is full.
type roller struct {
	ctx    context.Context
	folder manifest.Folder
	head   manifest.Head
	run    Run
	meter  *engine.Meter
	prefix string

	batch     *schema.Batch
	route     job.Route
	rows      int64
	files     []manifest.File // the finished ones
	losses    parquet.Losses
	collected int64 // the bytes written at the last collection

	file   manifest.File
	stager lake.Stager        // nil between files
	stop   context.CancelFunc // ends the stager's uploads
	sum    hash.Hash
	writer *parquet.Writer
}

func newRoller(ctx context.Context, folder manifest.Folder, head manifest.Head, req WriteRequest, id string, meter *engine.Meter) *roller {
	r := &roller{
		ctx: ctx, folder: folder, head: head, run: req.Run, meter: meter, batch: schema.NewBatch(head.Schema),
		prefix: strings.TrimPrefix(req.Partition+"/part-"+id, "/"), losses: parquet.Losses{},
	}
	r.limitBatch(0)
	return r
}

// limitBatch keeps the next batch from overfilling a file that has so many rows.
func (r *roller) limitBatch(rows int64) {
	r.batch.Limit(cmp.Or(r.run.FileRows, math.MaxInt64)-rows, r.run.FileBytes/4)
}

// write takes the rows of the batch.
func (r *roller) write() error {
	if r.stager == nil {
		if err := r.begin(); err != nil {
			return err
		}
	}
	if err := r.writer.Write(r.batch); err != nil {
		return err
	}
	r.file.Rows, r.rows = r.file.Rows+int64(r.batch.Rows), r.rows+int64(r.batch.Rows)
	r.meter.Rows.Store(r.rows)
	// A stream makes little garbage, mostly in its uploads, and the collector would let that lie until it had doubled the heap.
	if written := r.meter.Bytes.Load(); written-r.collected >= collectEvery {
		r.collected = written
		runtime.GC()
	}
	if r.writer.Full() || r.file.Rows == r.run.FileRows {
		r.limitBatch(0)
		return r.end()
	}
	r.limitBatch(r.file.Rows)
	return nil
}

// copy stages a whole Parquet file of the lake as it is.
func (r *roller) copy(file lake.Entry, rows int64) error {
	body, err := r.folder.Store.OpenRange(r.ctx, file, 0, file.Size)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	if err := r.stage(); err != nil {
		return err
	}
	if _, err := io.Copy(r, body); err != nil {
		return err
	}
	r.file.Rows, r.rows = rows, r.rows+rows
	r.meter.Rows.Store(r.rows)
	return r.seal()
}

func (r *roller) stage() error {
	r.file, r.sum = manifest.File{Name: fmt.Sprintf("%s-%05d.parquet", r.prefix, len(r.files))}, sha256.New()
	ctx, stop := context.WithCancel(r.ctx)
	stager, err := r.folder.Store.Stage(ctx, r.folder.Name(r.file.Name), r.folder.StagingArea(r.run.Lease))
	if err != nil {
		stop()
		return ofLake(err)
	}
	r.stager, r.stop = stager, stop
	return nil
}

func (r *roller) begin() (err error) {
	if err := r.stage(); err != nil {
		return err
	}
	if r.writer != nil {
		r.writer.Restart(r)
		return nil
	}
	options := parquet.Options{Timestamps: r.head.Definition.Timestamps, Compression: r.run.Compression, Target: r.run.FileBytes}
	r.writer, err = parquet.NewWriter(r, r.head.Schema, options)
	return err
}

// Write takes the bytes of the open file. The Parquet writer calls it from a goroutine of its own.
func (r *roller) Write(p []byte) (int, error) {
	n, err := r.stager.Write(p)
	r.sum.Write(p[:n])
	r.meter.Bytes.Add(int64(n))
	return n, ofLake(err)
}

// end finishes the open file, if there is one.
func (r *roller) end() error {
	if r.stager == nil {
		return nil
	}
	losses, err := r.writer.Close()
	if err != nil {
		return err
	}
	r.losses.Add(losses)
	return r.seal()
}

func (r *roller) seal() error {
	staged, err := r.stager.Finish()
	if err != nil {
		return ofLake(err)
	}
	r.stop()
	r.file.Bytes, r.file.Staging, r.file.SHA256 = staged.Size, staged.Token, hex.EncodeToString(r.sum.Sum(nil))
	r.files = append(r.files, r.file)
	r.stager = nil
	return nil
}

// finish ends the last file. An empty table still gets one, which tells readers its columns.
func (r *roller) finish() error {
	if r.rows == 0 && r.head.Definition.Column == "" {
		if err := r.begin(); err != nil {
			return err
		}
	}
	return r.end()
}

// discard removes all the files, even if the context has ended.
func (r *roller) discard() {
	if r.stager != nil {
		if r.stop(); r.writer != nil {
			r.writer.Abandon()
		}
		r.stager.Abort()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), cleanupTimeout)
	defer cancel()
	_ = r.folder.Discard(ctx, r.files)
}
