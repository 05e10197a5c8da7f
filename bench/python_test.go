//go:build linux

package bench

import (
	"cmp"
	"fmt"
	"os"
	"testing"
)

func inPython(b *testing.B, t trial) cost {
	python := cmp.Or(os.Getenv("SLUICE_BENCH_PYTHON"), "python3")
	if command(b.Context(), python, "-c", "import pymssql, pyarrow").Run() != nil {
		// A skipped benchmark shows its log only with -v.
		fmt.Printf("%s is skipped: %s lacks pymssql or pyarrow; SLUICE_BENCH_PYTHON names another interpreter\n", b.Name(), python)
		b.SkipNow()
	}
	return costOf(b, command(b.Context(), python, "testdata/export.py", tableNamed(t.Table).query(t.Rows)), t)
}
