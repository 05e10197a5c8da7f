package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sluice/internal/engine"
	"sluice/internal/job"
	"sluice/internal/lake"
	"sluice/internal/manifest"
	"sluice/internal/partition"
	"sluice/internal/tsql"
	"sluice/internal/warehouse"
)

// PageSize is how many partitions one run of the workflow takes, which keeps its history below 10,000 events.
const PageSize = 500

// PlanRequest asks for a job to be planned and its path taken.
type PlanRequest struct {
	Resolved
	Self manifest.Holder `json:"self"`
	// Epoch is the path's when it was found free. It keeps an attempt that wakes late from taking the path again.
	Epoch int64  `json:"epoch"`
	Label string `json:"label"`
}

// Plan is the outcome of planning.
type Plan struct {
	Busy       bool             `json:"busy,omitempty"` // the path was taken in the meantime, so look at it again
	Run        Run              `json:"run"`
	Pages      int              `json:"pages"`
	Partitions int              `json:"partitions"` // to write
	Rows       int64            `json:"rows"`       // to write
	Parallel   int              `json:"parallel"`
	Result     job.ExportResult `json:"result"` // what is known so far; for a dry run, all of it
}

// Plan describes and counts the source. Only when all is well does it take the path and store the plan there.
// Of two runs with the same request, only one takes the path; the other is Busy.
func (e *Engine) Plan(ctx context.Context, req PlanRequest) (Plan, error) {
	spec := req.Spec
	folder, err := e.folder(req.Place)
	if err != nil {
		return Plan{}, err
	}
	head, err := folder.Head(ctx)
	if err != nil {
		return Plan{}, err
	}
	if !spec.DryRun && head.Epoch != req.Epoch {
		return Plan{Busy: true}, nil
	}
	p := planner{engine: e, request: req, folder: folder, head: head}
	p.plan.Result = job.ExportResult{Path: spec.Path, Location: folder.Store.Location() + "/" + spec.Path}

	wanted := manifest.Head{Definition: manifest.Definition{Table: spec.Table, Query: spec.Query, Where: spec.Where}}
	if p.source, err = e.counter(ctx, req.Target, wanted, req.Label); err != nil {
		return Plan{}, err
	}
	defer p.source.Session.Close()
	if err := p.check(ctx); err != nil {
		return Plan{}, err
	}
	if spec.Method == job.MethodCETAS {
		if err := p.checkCETAS(ctx); err != nil {
			return Plan{}, err
		}
	}
	if err := p.count(ctx); err != nil {
		return Plan{}, err
	}
	// The pool has now classified a query of this job, so the advice is about the class it really runs in.
	settings, _ := e.Config.Warehouse(req.Target.Connection) // the session came from it
	capacity, err := p.source.Session.Capacity(ctx, settings.Slots, tsql.Owner(req.Label))
	if err != nil {
		return Plan{}, err
	}
	p.plan.Parallel = capacity.Parallel()
	p.plan.Result.Warnings = append(p.plan.Result.Warnings, capacity.Advice...)

	switch {
	case spec.DryRun:
		err = p.preview(ctx, capacity)
	case p.outlet != nil:
		err = p.takeWithOutlet(ctx)
	default:
		if err = p.chooseRoute(ctx); err == nil {
			err = p.take(ctx)
		}
	}
	if errors.Is(err, lake.ErrConflict) {
		return Plan{Busy: true}, nil
	}
	return p.plan, err
}

type planner struct {
	engine  *Engine
	request PlanRequest
	folder  manifest.Folder
	head    manifest.Head
	source  warehouse.Counter
	shape
	overwrite bool
	counted   partition.Plan
	route     job.Route
	plan      Plan

	outlet  *Outlet // nil for a stream
	storage tsql.Storage
}

func (p *planner) warn(format string, args ...any) {
	p.plan.Result.Warnings = append(p.plan.Result.Warnings, fmt.Sprintf(format, args...))
}

// check refuses a job that does not suit its source or its path.
func (p *planner) check(ctx context.Context) (err error) {
	if p.shape, err = describe(ctx, p.source, p.request.Resolved); err != nil {
		return err
	}
	p.source.Source.Key = p.scheme.Column
	differences, added := p.compare(p.head)
	if p.overwrite = len(differences) > 0; p.overwrite && !p.request.Spec.Overwrite {
		return engine.Invalid(fmt.Errorf("path %q holds another export: %s. Choose another path, or replace all of that export with --overwrite",
			p.folder.Path, engine.Sample(differences)))
	}
	if len(added) > 0 {
		p.warn("Since the last export, %s. Partitions written earlier lack the new columns until they are exported again.", engine.Sample(added))
	}
	if _, err := p.columns.Find(p.scheme.Field()); p.scheme.Keyed() && err == nil {
		p.warn("The folders are named after %q, which is also a column. Readers that take values from folder names may hide the column.", p.scheme.Field())
	}
	if p.head.Exists() {
		return nil
	}
	other, err := p.folder.Enclosing(ctx)
	if err == nil && other == "" {
		var listing manifest.Listing
		listing, err = p.folder.List(ctx)
		other = listing.Nested
		if len(listing.Records) > 0 {
			return engine.Invalid(fmt.Errorf("path %q has records of partitions but has lost %s/export.json; restore that file, or choose another path",
				p.folder.Path, manifest.RecordsDir))
		}
	}
	if other != "" {
		return engine.Invalid(fmt.Errorf("path %q overlaps the export at %q, and readers would mix their files; choose another path", p.folder.Path, other))
	}
	return err
}

func (p *planner) count(ctx context.Context) (err error) {
	if p.counted, err = p.scheme.Plan(ctx, p.source, p.bounds); err != nil {
		return engine.Invalid(err)
	}
	var strays []string
	var strayRows int64
	for _, r := range p.counted.Strays {
		strays, strayRows = append(strays, p.scheme.Format(r.Lo)), strayRows+r.Rows
	}
	key, nulls := p.scheme.Column.Name, p.counted.NullRows
	if p.bounds.Given {
		p.plan.Result.LeftOut = nulls + strayRows
		if nulls > 0 {
			p.warn("%s whose %q is NULL left out, because the job has bounds.", engine.Plural(nulls, "row"), key)
		}
		if strayRows > 0 {
			p.warn("%s whose %q is no date (%s) left out, because the job has bounds.", engine.Plural(strayRows, "row"), key, engine.Sample(strays))
		}
	} else if strayRows > 0 {
		p.warn("%s whose %q is no date (%s) put in %s.", engine.Plural(strayRows, "row"), key, engine.Sample(strays), p.scheme.DefaultName())
	}
	if !slices.ContainsFunc(p.counted.Partitions, func(c partition.Partition) bool { return c.Rows() > 0 }) {
		p.warn("The source has no rows for this job.")
	}
	return nil
}

// chooseRoute tries the columnar path on the first rows of the largest partition. It ends the planner's session.
func (p *planner) chooseRoute(ctx context.Context) error {
	p.source.Session.Close()
	target, within := p.request.Target, p.bounds.Range()
	server, err := p.engine.Warehouse(target.Connection, target.Address)
	if err != nil {
		return err
	}
	if len(p.counted.Partitions) > 0 {
		within = &slices.MaxFunc(p.counted.Partitions, func(a, b partition.Partition) int { return cmp.Compare(a.Rows(), b.Rows()) }).Ranges[0]
	}
	sql := p.source.Source.Sample(warehouse.SampleRows(p.columns), p.columns, len(p.definition.Columns) == 0, within)
	verdict, err := server.TryReading(ctx, p.request.Spec.Transfer, p.request.Label, target.Pool, sql, p.columns)
	p.route, p.plan.Result.Warnings = verdict.Route, append(p.plan.Result.Warnings, verdict.Warnings...)
	return err
}

func (p *planner) claim() (manifest.Head, manifest.Lease) {
	return p.head.After(manifest.Claim{
		Holder: p.request.Self, Definition: p.definition, Schema: p.columns, Key: p.scheme.Column,
		Bounds: p.bounds, Resolved: p.counted.Resolved, Overwrite: p.overwrite, Restart: p.request.Spec.Restart,
	})
}

// take claims the path, cleans up after earlier jobs, and stores the partitions that need writing.
func (p *planner) take(ctx context.Context) error {
	head, lease := p.claim()
	if err := p.folder.Take(ctx, head); err != nil {
		return err
	}
	listing, records, err := readAll(ctx, p.folder)
	if err != nil {
		return err
	}
	if err := p.folder.ClearEarlierWork(ctx, lease, listing); err != nil {
		return err
	}
	p.sweepEarlier(ctx)
	for i := range records {
		if err := p.folder.Settle(ctx, lease, &records[i]); err != nil {
			return err
		}
	}
	write, prune := p.sort(lease, listing, records)
	if err := p.folder.PutPage(ctx, lease, manifest.PrunePage, prune); err != nil {
		return err
	}
	// With the biggest first, the slots empty together at the end of each page.
	slices.SortStableFunc(write, func(a, b partition.Partition) int { return cmp.Compare(b.Rows(), a.Rows()) })
	for page := range slices.Chunk(write, PageSize) {
		if err := p.folder.PutPage(ctx, lease, p.plan.Pages, page); err != nil {
			return err
		}
		p.plan.Pages++
	}
	for _, w := range write {
		p.plan.Partitions++
		p.plan.Rows += w.Rows()
	}
	spec := p.request.Spec
	p.plan.Run = Run{
		Target: p.request.Target, Place: Place{Lake: spec.Lake, Path: spec.Path}, Lease: lease, Bounds: p.bounds,
		SplitRows: spec.SplitRows, FileRows: spec.FileRows, Prune: spec.Prune, AllowChanges: spec.AllowChanges, Outlet: p.outlet,
		Compression: spec.Compression, Route: p.route,
	}
	p.plan.Run.FileBytes, err = spec.FileBytes()
	return engine.Invalid(err)
}

func readAll(ctx context.Context, folder manifest.Folder) (manifest.Listing, []manifest.Record, error) {
	listing, err := folder.List(ctx)
	if err != nil {
		return listing, nil, err
	}
	records, err := folder.Records(ctx, listing.Records)
	return listing, records, err
}

// sort compares the source's partitions with the lake's, and returns those to write and those to empty.
func (p *planner) sort(lease manifest.Lease, listing manifest.Listing, records []manifest.Record) (write, prune []partition.Partition) {
	spec, schemaID := p.request.Spec, p.columns.ID()
	existing := map[string]*manifest.Content{}
	for _, r := range records {
		if r.Current != nil && r.Current.Edition == lease.Edition {
			existing[r.Name] = r.Current
		}
	}
	var changed, emptied []string
	for _, part := range p.counted.Partitions {
		c := existing[part.Name]
		delete(existing, part.Name)
		switch {
		case c == nil || c.Schema != schemaID || !c.Intact(listing):
			write = append(write, part)
		case c.Rows == part.Rows() && (spec.SkipExisting || c.Generation == lease.Generation):
		case c.Generation == lease.Generation && !spec.SkipExisting:
			changed = append(changed, Display(part.Name))
		default:
			write = append(write, part)
		}
	}
	for _, r := range records {
		if c := existing[r.Name]; c != nil && p.bounds.Covers(c.Partition) {
			prune, emptied = append(prune, c.Partition), append(emptied, r.Name)
		}
	}

	if len(changed) > 0 {
		p.warn("%s from an earlier run of this export kept, although the source's count has changed since (%s). --restart exports everything again.",
			engine.Plural(len(changed), "partition"), engine.Sample(changed))
	}
	if foreign := unrecorded(listing, records); len(foreign) > 0 {
		p.warn("The path holds %s that Sluice did not write (%s). Sluice leaves such files alone, but readers will see them.",
			engine.Plural(len(foreign), "Parquet file"), engine.Sample(foreign))
	}
	switch {
	case len(emptied) == 0:
	case spec.Prune:
		p.warn("%s now empty in the source and pruned from the lake once the job succeeds (%s).", engine.Plural(len(emptied), "partition"), engine.Sample(emptied))
	default:
		p.warn("%s", emptiedWarning(emptied))
		prune = nil
	}
	return write, prune
}

func emptiedWarning(names []string) string {
	return fmt.Sprintf("%s now empty in the source but kept in the lake (%s). --prune removes such partitions.", engine.Plural(len(names), "partition"), engine.Sample(names))
}

// unrecorded returns the Parquet files that no record names.
func unrecorded(listing manifest.Listing, records []manifest.Record) (names []string) {
	known := map[string]bool{}
	for _, r := range records {
		for _, name := range r.Names() {
			known[name] = true
		}
	}
	for name := range listing.Data {
		if !known[name] && strings.HasSuffix(strings.ToLower(name), ".parquet") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
