package export

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"sluice/internal/engine"
	"sluice/internal/job"
	"sluice/internal/manifest"
	"sluice/internal/parquet"
	"sluice/internal/partition"
)

// maxLossWarnings keeps the result of a very wide table readable. The records have every column's figures.
const maxLossWarnings = 100

// FinishRequest closes a job.
type FinishRequest struct {
	Run       Run      `json:"run"`
	Succeeded bool     `json:"succeeded"`
	Emptied   []string `json:"emptied,omitempty"` // partitions that had rows in the plan, and none when read
}

// Finish cleans up interrupted swaps and adds up the job's range as it stands in the lake. Only after a success
// does it delete what the job prunes or overwrites. A second run finds less to do, and gives the same figures.
func (e *Engine) Finish(ctx context.Context, req FinishRequest) (job.ExportResult, error) {
	var result job.ExportResult
	run := req.Run
	folder, _, err := e.open(ctx, run)
	if err != nil {
		return result, err
	}
	var untidy []string
	if run.Outlet != nil {
		untidy = e.sweep(ctx, run.Target, folder.Store, *run.Outlet)
	}
	pruned := map[string]bool{}
	if req.Succeeded {
		page, err := folder.Page(ctx, run.Lease, manifest.PrunePage)
		if err != nil {
			return result, err
		}
		for _, p := range page {
			pruned[p.Name] = true
		}
	}
	names, err := folder.Partitions(ctx)
	if err != nil {
		return result, err
	}
	records, err := folder.Records(ctx, names)
	if err != nil {
		return result, err
	}

	losses := parquet.Losses{}
	var live, kept []string
	outdated := 0
	for i := range records {
		if err := folder.Settle(ctx, run.Lease, &records[i]); err != nil {
			return result, err
		}
		switch c := records[i].Current; {
		case c == nil:
		case req.Succeeded && (pruned[records[i].Name] || c.Edition < run.Lease.Edition):
			if err := empty(ctx, folder, run.Lease, c.Partition); err != nil {
				return result, err
			}
		case c.Edition != run.Lease.Edition:
			outdated++
		case run.Bounds.Covers(c.Partition):
			result.Partitions++
			result.Rows, result.Bytes, result.Files = result.Rows+c.Rows, result.Bytes+c.Bytes, result.Files+int64(len(c.Files))
			losses.Add(c.Losses)
			if c.Order.Epoch == run.Lease.Epoch {
				result.Merge(c.Route)
			} else {
				result.Skipped++
				if slices.Contains(req.Emptied, records[i].Name) {
					kept = append(kept, Display(records[i].Name))
				}
			}
			if c.Counted != nil {
				live = append(live, fmt.Sprintf("%s has %d rows against a count of %d", Display(records[i].Name), c.Rows, *c.Counted))
			}
		}
	}

	result.Warnings = append(lossWarnings(losses), untidy...)
	if len(live) > 0 {
		result.Warnings = append(result.Warnings, fmt.Sprintf("The source changed while it was read, which --allow-changes accepted: %s.", engine.Sample(live)))
	}
	if len(kept) > 0 {
		result.Warnings = append(result.Warnings, emptiedWarning(kept))
	}
	if outdated > 0 {
		result.Warnings = append(result.Warnings, fmt.Sprintf("The path still holds %s of the export being overwritten, "+
			"so readers may see rows twice until this job succeeds.", engine.Plural(outdated, "partition")))
	}
	return result, nil
}

func empty(ctx context.Context, folder manifest.Folder, lease manifest.Lease, p partition.Partition) error {
	return folder.Swap(ctx, lease, manifest.Content{
		Write: fmt.Sprintf("empty-%d", lease.Epoch), Order: manifest.Order{Epoch: lease.Epoch, Round: math.MaxInt32}, Partition: p,
	})
}

func lossWarnings(losses parquet.Losses) (warnings []string) {
	for _, name := range slices.Sorted(maps.Keys(losses)) {
		for _, w := range []struct {
			count int64
			text  string
		}{
			{losses[name].Digits, "lost the seventh fractional digit. --timestamps int96 or text keeps it"},
			{losses[name].Offsets, "lost the offset and kept the instant, in UTC. --timestamps int96 or text keeps both"},
			{losses[name].Replaced, "with the character U+FFFD, which is also what invalid text becomes. To keep such bytes, CAST the column to varbinary in a query"},
		} {
			if w.count > 0 {
				warnings = append(warnings, fmt.Sprintf("Column %q: %s %s.", name, engine.Plural(w.count, "value"), w.text))
			}
		}
	}
	if more := len(warnings) - maxLossWarnings; more > 0 {
		warnings = append(warnings[:maxLossWarnings], fmt.Sprintf("%d more such warnings are in the partitions' records.", more))
	}
	return warnings
}

// Release gives up the job's path and clears its plan and staged files. A second run does nothing more.
func (e *Engine) Release(ctx context.Context, req FinishRequest) error {
	folder, err := e.leased(req.Run)
	if err != nil {
		return err
	}
	var finished *partition.Bounds
	if req.Succeeded {
		finished = &req.Run.Bounds
	}
	return folder.Release(ctx, req.Run.Lease, finished)
}
