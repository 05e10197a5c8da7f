package load

import (
	"fmt"
	"strings"

	"sluice/internal/engine"
	"sluice/internal/tsql"
	"sluice/internal/warehouse"
)

const parked = "old" // ends the name of a table that has been swapped out

// sweep drops what the jobs up to an epoch made in the warehouse, and undoes a swap that one left half done.
func (w *work) sweep(session *warehouse.Session, upTo int64, label string) (warnings []string, _ error) {
	prefix := w.run.objects()
	var old []string
	// The replacement goes first, so that a late attempt has nothing to swap in.
	err := session.DropObjects(w.ctx, prefix, func(_ tsql.ObjectKind, name string) bool {
		later, isParked := engine.EpochOf(name[len(prefix):]) > upTo, strings.HasSuffix(name, "_"+parked)
		if isParked && !later {
			old = append(old, name)
		}
		return later || isParked
	})
	if err != nil && engine.KindOf(err) != engine.Permanent {
		return nil, err
	} else if err != nil {
		warnings = append(warnings, fmt.Sprintf("Some of the objects named %s… could not be dropped: %.500s", prefix, err))
	}
	for _, name := range old {
		table := tsql.Name{w.run.Table[0], name}
		id, err := session.TableID(w.ctx, w.run.Table)
		if err != nil {
			return nil, err
		}
		swappedIn, err := session.Numbers(w.ctx, w.run.ledger(label).Totals(engine.EpochOf(name[len(prefix):]), id))
		switch {
		case err != nil:
		case id == "":
			err = session.Exec(w.ctx, tsql.Rename(table, w.run.Table))
			warnings = append(warnings, fmt.Sprintf("A replace had stopped half-way, so %s got its rows from before that back.", w.run.Table))
		case len(swappedIn) > 0 && swappedIn[0] > 0:
			err = session.Exec(w.ctx, tsql.DropTable(table))
		default:
			warnings = append(warnings, fmt.Sprintf("%s has the rows that %s had before a replace that stopped half-way. Drop it once you no longer need them.", table, w.run.Table))
		}
		if err != nil {
			return nil, err
		}
	}
	return warnings, nil
}
