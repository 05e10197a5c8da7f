//go:build linux

package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"

	"sluice/internal/engine"
	"sluice/internal/job"
	"sluice/internal/load"
	"sluice/internal/manifest"
)

// loadedPath is the export that every stream of a load reads.
const loadedPath = "loaded"

// emptyCopy makes a table with the columns of the trial's.
func emptyCopy(ctx context.Context, db *sql.DB, t trial) (string, error) {
	name := "[dbo].[copy_" + rand.Text() + "]"
	_, err := db.ExecContext(ctx, "SELECT TOP 0 * INTO "+name+" FROM "+tableNamed(t.Table).sql)
	return name, err
}

func sluiceLoad(ctx context.Context, t trial) (stream, error) {
	e := &load.Engine{Connections: t.connections()}
	plan, err := planLoad(ctx, e, t)
	if err != nil {
		return nil, err
	}
	for _, m := range plan.Result.Memory {
		if len(m.ColumnGroups) > 0 || m.Needs*int64(t.Streams) > m.Limit {
			return nil, fmt.Errorf("the streams would wait or read in column groups: %s", m.Lines())
		}
	}
	return func(ctx context.Context, _ int) (m moved, _ error) {
		for _, batch := range plan.Batches {
			for chunk := range batch.Chunks {
				staged, err := e.Bulk(ctx, load.BulkRequest{Run: plan.Run, Batch: batch, Chunk: chunk, Label: label}, &engine.Meter{})
				if err = cmp.Or(err, t.took(staged.Route)); err != nil {
					return m, err
				}
				m.rows, m.parquetBytes = m.rows+staged.Rows, m.parquetBytes+staged.Bytes
			}
		}
		return m, nil
	}, nil
}

// planLoad takes the steps that the Load workflow takes before it moves rows.
func planLoad(ctx context.Context, e *load.Engine, t trial) (load.Plan, error) {
	db, err := sql.Open("sqlserver", t.DSN)
	if err != nil {
		return load.Plan{}, err
	}
	defer db.Close()
	target, err := emptyCopy(ctx, db, t)
	if err != nil {
		return load.Plan{}, err
	}
	keys := map[string]string{"files": loadedPath, "table": target, "method": job.MethodBulk, "memory": "64GiB"}
	resolved, err := e.Resolve(ctx, t.jobJSON(keys), engine.Pin{})
	if err != nil {
		return load.Plan{}, err
	}
	taken, err := e.Take(ctx, load.TakeRequest{Resolved: resolved, Self: manifest.Holder{WorkflowID: target}, Label: label})
	if err != nil {
		return load.Plan{}, err
	}
	if taken.Run.Brief, err = e.Describe(ctx, load.DescribeRequest{Resolved: resolved, Run: taken.Run, Label: label}); err != nil {
		return load.Plan{}, err
	}
	return e.Inspect(ctx, taken.Run, &engine.Meter{})
}
