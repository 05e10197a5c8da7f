package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/internal/config"
	"sluice/internal/job"
	"sluice/internal/lake"
	"sluice/internal/sandbox"
)

// wholeHistory returns every event of a workflow and of its children as text, with the payloads in it.
func (r *rig) wholeHistory(id string) (text string) {
	for _, event := range r.history(id, "") {
		text += event.String() + "\n"
		if child := event.GetChildWorkflowExecutionStartedEventAttributes(); child != nil {
			text += r.wholeHistory(child.GetWorkflowExecution().GetWorkflowId())
		}
	}
	return text
}

func TestStorageSecretsReachOnlyThePool(t *testing.T) {
	const right, wrong = "c2VjcmV0LXJpZ2h0", "c2VjcmV0LXdyb25n"
	byLake := map[string]config.Lake{
		"key": {Key: right}, "string": {ConnectionString: "AccountName=acme;AccountKey=" + right}, "wrong": {Key: wrong},
		"sas": {SAS: "?sv=1&sig=" + wrong}, "managed": {Key: wrong, WarehouseIdentity: config.IdentityManaged},
	}
	t.Parallel()
	for _, method := range poolMethods {
		t.Run(method, func(t *testing.T) {
			l := newLoader(t, method, setup{
				storageSecret: right, wrapLake: func(s lake.Store) lake.Store { return s },
				configure: func(r *rig, _ *config.Warehouse) {
					for name, settings := range byLake {
						settings.URL = warehouseURL
						r.config.Lakes[name] = settings
					}
				},
			})
			table := l.heap("id int")
			l.put("a.parquet", l.arrowFile(idField(), `[{"id": 1}]`))
			for name := range byLake {
				for _, dry := range []bool{true, false} {
					run := l.startLoad("a.parquet", table, fmt.Sprintf(`"lake": %q, "mode": "replace", "dry_run": %t`, name, dry))
					result, err := outcome[job.LoadResult](l.rig, run)
					switch {
					case name == "sas" && method == job.MethodPolyBase:
						require.ErrorContains(t, err, "warehouse_identity")
					case !dry && (name == "wrong" || name == "sas"):
						require.ErrorContains(t, err, "****", "the sandbox repeats a wrong secret")
					default:
						require.NoError(t, err, name)
					}
					shown, _ := json.Marshal(result)
					all := fmt.Sprint(string(shown), err, l.wholeHistory(run.GetID()))
					require.Contains(t, all, "a.parquet")
					require.NotContains(t, all, "c2VjcmV0", name)
				}
			}
			require.NotEmpty(t, l.sent(right))
			l.leftNothing()
		})
	}
}

func TestLoginWithoutControlNamesADataSource(t *testing.T) {
	l := newLoader(t, job.MethodAuto, setup{configure: func(r *rig, w *config.Warehouse) {
		w.DSN = config.Secret(r.sandbox.AddLogin(sandbox.Login{Name: "mover", Select: true, ViewState: true, NoControl: true}))
	}})
	l.exec("CREATE MASTER KEY")
	l.exec("CREATE DATABASE SCOPED CREDENTIAL ours WITH IDENTITY = 'Managed Service Identity'")
	for name, location := range map[string]string{"whole": strings.TrimSuffix(warehouseURL, "/root"), "exact": warehouseURL, "other": warehouseURL + "2"} {
		l.exec("CREATE EXTERNAL DATA SOURCE %s WITH (TYPE = HADOOP, LOCATION = '%s', CREDENTIAL = ours)", name, location)
	}
	table := l.heap("id int")
	l.put("a.csv", "id\n1\n")
	result := l.load("a.csv", table)
	require.Equal(t, job.MethodCopy, result.Method)
	require.Contains(t, result.Why, "CONTROL")
	for _, name := range []string{"whole", "exact"} {
		result = l.load("a.csv", table, fmt.Sprintf(`"data_source": %q, "reload": true`, name))
		require.Equal(t, job.MethodPolyBase, result.Method)
	}
	l.holds(table, "1", "1", "1")
	l.refuses("a.csv", table, `"data_source": "other"`, "does not hold the lake")
	l.refuses("a.csv", table, `"data_source": "none"`, `no external data source "none"`)
	l.method = job.MethodPolyBase
	l.refuses("a.csv", table, `"reload": true`, "--data-source")
	l.put("in/a.csv", "id\n1\n")
	_, err := outcome[job.LoadResult](l.rig, l.start("Attach", `{"path": "in", "table": "dbo.Lake"}`))
	require.ErrorContains(t, err, "--data-source")
	require.NotContains(t, err.Error(), "--method", "attach has no other")
	require.Len(t, l.query("SELECT name FROM sys.external_data_sources"), 3)
}

func TestLosingTheRaceForTheMasterKeyIsHarmless(t *testing.T) {
	t.Parallel()
	for workflow, input := range map[string]string{
		"Load":   `{"files": "in", "table": "dbo.Copied", "create": true, "method": "polybase"}`,
		"Attach": `{"path": "in", "table": "dbo.Lake"}`,
		"Export": `{"query": "SELECT 1 AS id", "path": "out", "method": "cetas"}`,
	} {
		t.Run(workflow, func(t *testing.T) {
			r := newRig(t, setup{level: "DW400c"})
			r.put("in/a.csv", "id\n1\n")
			// A rival makes the key after the job has looked for one.
			rival := make(chan error, 1)
			r.sandbox.Inject(sandbox.Fault{Match: "CREATE MASTER KEY", Except: "IF NOT EXISTS", Times: 1, Before: func() {
				_, err := r.db.ExecContext(r.ctx, "CREATE MASTER KEY")
				rival <- err
			}})
			result, err := outcome[struct{ Rows int }](r, r.start(workflow, "%s", input))
			require.NoError(t, err)
			require.Equal(t, 1, result.Rows)
			require.Len(t, rival, 1)
			require.NoError(t, <-rival)
		})
	}
}

func TestDryRunOfALoadChangesNothing(t *testing.T) {
	intoAPool(t, func(l *loader) {
		l.put("in/a.csv", "id,day\n1,2018-JUL-01\n\n2,\n")
		l.put("in/b.csv", "id,day\n3,\n")
		objects, files := l.query("SELECT name FROM sys.objects"), l.onDisk()
		result := l.load("in", "dbo.New", `"create": true, "dry_run": true, "date_format": "yyyy-MMM-dd"`)
		require.Equal(l, "3 rows, 2 files, 0 skipped", counts(result))
		require.Equal(l, []string{"id int", "day date"}, result.Plan.Columns)
		require.Contains(l, reasons(result), "in/a.csv has blank lines")
		for _, text := range []string{map[string]string{job.MethodCopy: "COPY INTO", job.MethodPolyBase: "CREATE EXTERNAL TABLE"}[l.method], "in/b.csv", "'JUL'", "RENAME OBJECT"} {
			require.Contains(l, strings.Join(result.Plan.SQL, "\n"), text)
		}
		require.Equal(l, objects, l.query("SELECT name FROM sys.objects"))
		require.Equal(l, files, l.onDisk())
	})
}

func TestLoadsShareTheSlots(t *testing.T) {
	intoAPool(t, func(l *loader) {
		for i := range 40 {
			l.put(fmt.Sprintf("in/%d.csv", i), fmt.Sprintf("id\n%d\n", i))
		}
		table := l.heap("id int")
		// No batch ends until sixteen run at once.
		full := make(chan struct{})
		l.sandbox.Inject(sandbox.Fault{Match: map[string]string{job.MethodCopy: "COPY INTO", job.MethodPolyBase: "AS\n  SELECT * FROM"}[l.method], Before: func() { <-full }})
		run := l.startLoad("in", table, `"batch_files": 1`)
		l.until("sixteen batches hold permits", func() bool {
			permits, _ := ask[job.Permits](l.rig, l.semaphore(), "permits")
			return len(permits.Holders) == 16 && len(permits.Waiters) > 0
		})
		close(full)
		result, err := outcome[job.LoadResult](l.rig, run)
		require.NoError(l, err)
		require.EqualValues(l, 40, result.Rows)
		require.Zero(l, l.sandbox.Stats().Queued)
	})
}
