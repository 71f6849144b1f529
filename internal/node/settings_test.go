package node

import (
	"reflect"
	"testing"

	"github.com/sinope-grid/sinope/exec"
)

func TestSettingsLastUntilTheyAreUndone(t *testing.T) {
	first := Config{Site: "lab", GPUs: 2, Nice: 10, Yield: exec.Yield{On: true, Load: 2}, OutboundOnly: true, Pool: exec.PoolConfig{Backend: "slurm", Account: "geo", Partition: "short"}}
	last := first.remember(settings{})
	var bare Config
	if bare.remember(last); !reflect.DeepEqual(bare, first) {
		t.Errorf("a start without flags has %+v, want %+v", bare, first)
	}
	undone := Config{Given: []string{"gpus", "nice", "yield", "outbound-only", "account", "partition"}}
	if got, want := undone.remember(last), (settings{Site: "lab", Pool: exec.PoolConfig{Backend: "slurm"}}); !reflect.DeepEqual(got, want) {
		t.Errorf("zeros leave %+v, want %+v", got, want)
	}
	afresh := Config{Afresh: true, Nice: 5}
	if got := afresh.remember(last); !reflect.DeepEqual(got, settings{Nice: 5}) {
		t.Errorf("a config file leaves %+v", got)
	}
}
