package gossip

import (
	"math"
	"sync"
	"time"
)

// A Load is how busy a node is.
type Load struct {
	CPU      float64 `msgpack:"cpu"`       // 0..1: the part of its processors in use
	Load1    float64 `msgpack:"load1"`     // the one-minute load average
	Share    float64 `msgpack:"share"`     // 0..1: what other programs leave to a slot
	MemFree  int64   `msgpack:"mem_free"`  // bytes
	SwapUsed int64   `msgpack:"swap_used"` // bytes
	DiskFree int64   `msgpack:"disk_free"` // bytes
	// Rates holds the bytes a second at which files have arrived from each site.
	Rates map[string]float64 `msgpack:"rates,omitempty"`
	// Age is for how long the load may have changed unreported. [Gossip.Load] sets it.
	Age time.Duration `msgpack:"-"`
}

const (
	loadPause = time.Second
	// loadPausePerNode keeps what a node receives to five reports a second,
	// however many nodes there are and however fast their loads change.
	loadPausePerNode = 200 * time.Millisecond
)

// SetLoad records this node's load. A real change is sent to every member, less
// often as the grid grows; a small one spreads with memberlist's periodic sync.
func (g *Gossip) SetLoad(load Load) {
	g.loads.mu.Lock()
	defer g.loads.mu.Unlock()
	id := g.self.Member.ID
	g.loads.latest[id] = report{ID: id, Run: g.self.run(), Seq: g.loads.latest[id].Seq + 1, Load: load}
	nudge(g.loads.sampled)
}

// Load returns the latest load heard from a living node.
func (g *Gossip) Load(id string) (Load, bool) {
	r, ok := g.report(id)
	return r.Load, ok
}

func (g *Gossip) report(id string) (report, bool) {
	in, alive := g.roster.find(id)
	g.loads.mu.Lock()
	defer g.loads.mu.Unlock()
	if r, ok := g.loads.latest[id]; ok && alive && r.Run == in.run() {
		return r, true
	}
	return report{}, false
}

// differs reports whether the planner could care about the difference.
func (l Load) differs(old Load) bool {
	const someBytes = 64 << 20
	moved := func(a, b, atLeast float64) bool { return math.Abs(a-b) > max(atLeast, 0.1*max(a, b)) }
	return moved(l.CPU, old.CPU, 0.1) || moved(l.Share, old.Share, 0.05) || moved(l.Load1, old.Load1, 0.5) ||
		moved(float64(l.MemFree), float64(old.MemFree), someBytes) ||
		moved(float64(l.SwapUsed), float64(old.SwapUsed), someBytes) ||
		moved(float64(l.DiskFree), float64(old.DiskFree), someBytes)
}

// A report is one sample of a node's load, numbered within its run.
type report struct {
	ID   string `msgpack:"id"`
	Run  run    `msgpack:"run"`
	Seq  uint64 `msgpack:"seq"`
	Load Load   `msgpack:"load"`
}

// A loadTable holds the latest report of each node. Unlike a queue of
// broadcasts it cannot grow, or lose the newest value.
type loadTable struct {
	sampled chan struct{}

	mu     sync.Mutex
	latest map[string]report
}

func newLoadTable() *loadTable {
	return &loadTable{sampled: make(chan struct{}, 1), latest: map[string]report{}}
}

// merge takes reports of nodes not yet heard of too, as they may come first.
func (t *loadTable) merge(r report) {
	t.mu.Lock()
	defer t.mu.Unlock()
	old, known := t.latest[r.ID]
	if !known && len(t.latest) < maxPeers || known && (r.Run.after(old.Run) || r.Run == old.Run && r.Seq > old.Seq) {
		t.latest[r.ID] = r
	}
}

func (t *loadTable) forget(in incarnation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.latest[in.Member.ID].Run == in.run() {
		delete(t.latest, in.Member.ID)
	}
}

// announceLoad sends each member this node's load when it arrives, and after
// each real change. One packet to each costs less than an epidemic, in which
// every node hears a report several times; the periodic sync repairs losses.
func (g *Gossip) announceLoad() {
	var (
		announced report
		told      map[string]run
		resting   <-chan time.Time // nil once another change may be sent
	)
	for {
		changed := g.Changed()
		if own, ok := g.report(g.self.Member.ID); ok {
			others := g.others()
			if resting == nil && (announced.Seq == 0 || own.Load.differs(announced.Load)) {
				announced, told = own, nil
				resting = time.After(max(loadPause, time.Duration(len(others))*loadPausePerNode))
			}
			told = g.tellOnce(others, told, own)
		}
		select {
		case <-changed:
		case <-g.loads.sampled:
		case <-resting:
			resting = nil
		case <-g.ctx.Done():
			return
		}
	}
}

// tellOnce sends a report to those not yet told, and returns who now has it.
func (g *Gossip) tellOnce(others []incarnation, told map[string]run, own report) map[string]run {
	var untold []incarnation
	now := make(map[string]run, len(others))
	for _, in := range others {
		now[in.Member.ID] = in.run()
		if told[in.Member.ID] != in.run() {
			untold = append(untold, in)
		}
	}
	g.tell(untold, message{Reports: []report{own}})
	return now
}
