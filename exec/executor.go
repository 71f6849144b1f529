// Package exec runs one node's queue. It stages each task's inputs, supervises
// its processes, stores what it leaves on two nodes, and reports the outcome.
// It decides neither placement nor retries.
package exec

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/beacon"
	"github.com/sinope-grid/sinope/internal/clock"
	"github.com/sinope-grid/sinope/internal/custody"
	"github.com/sinope-grid/sinope/internal/ledger"
	"github.com/sinope-grid/sinope/internal/link"
	"github.com/sinope-grid/sinope/internal/proc"
	"github.com/sinope-grid/sinope/internal/rows"
	"github.com/sinope-grid/sinope/internal/runqueue"
)

// Config is what an executor needs from its node.
type Config struct {
	// Dir is the node's directory, as an absolute path.
	Dir  string
	CPUs int
	Mem  job.Size
	GPUs int
	// Nice lowers the tasks' priority, and Yield suspends them while other programs keep the machine busy.
	Nice  int
	Yield bool
	// Buffer bounds the inputs that are fetched ahead.
	Buffer     job.Size
	Supervisor *proc.Supervisor
	// Pool, unless it is nil, runs the commands in place of Supervisor.
	Pool   Pool
	Keeper *custody.Keeper
	Rows   *rows.Library
	Clock  *clock.Clock
	Log    *slog.Logger
}

// Executor runs attempts. It is its node's link.Worker.
type Executor struct {
	cfg     Config
	env     []string
	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	// taskCtx ends before ctx does.
	taskCtx context.Context
	halt    context.CancelFunc
	tasks   sync.WaitGroup

	// packing bounds the small outputs that wait in memory.
	packing                      *semaphore.Weighted
	wakePack, wakeAhead, wakeOut chan struct{}

	mu        sync.Mutex
	name      string
	linked    bool
	queue     *runqueue.Queue
	attempts  map[ledger.AttemptID]*attempt
	templates map[ledger.JobID]*template
	ahead     []*attempt // whose inputs have not been fetched ahead
	fetched   int        // queued attempts whose inputs have
	unpacked  []*attempt
	outbox    outbox
	heir      *startOrder // set while a goroutine that has ended its attempt looks for another
	partner   string      // the node that last took a copy
}

// phase is how far an attempt has come on this node.
type phase int

const (
	queued   phase = iota
	asking         // holds a slot, and waits for its start to be committed
	running        // holds a slot
	packing        // has ended, and its small outputs are in memory
	stored         // its outputs are on this node's disk
	finished       // its outputs are on two nodes
	returned       // handed back unstarted
)

type attempt struct {
	link.Assignment
	template     *template
	phase        phase
	granted      bool
	fetched      bool
	began, ended time.Time
	cancel       context.CancelFunc
	// stdout and stderr are set from the start until they are stored.
	stdout, stderr *capture

	// These belong to the goroutine of the present phase, until it is finished.
	outcome ledger.Outcome
	copies  []ledger.Copy
	small   pack
	sums    []byte // of the outputs so far, if the job compares results
}

// template is a job as this node knows it, for as long as it has an attempt of it.
type template struct {
	link.Template
	compiled *job.Template
	broken   error
	users    int

	mu     sync.Mutex
	shared []job.File
}

// Start returns a running executor, which holds the results that the node's
// last run had not delivered.
func Start(cfg Config) (*Executor, error) {
	e := &Executor{
		cfg: cfg, queue: runqueue.New(cfg.CPUs, cfg.Mem), packing: semaphore.NewWeighted(4 * packSize),
		attempts: map[ledger.AttemptID]*attempt{}, templates: map[ledger.JobID]*template{},
		wakePack: make(chan struct{}, 1), wakeAhead: make(chan struct{}, 1), wakeOut: make(chan struct{}, 1),
	}
	var err error
	if e.env, err = baseEnv(cfg.Dir); err != nil {
		return nil, err
	}
	if err := removeTree(e.workRoot()); err != nil {
		return nil, fmt.Errorf("clearing what earlier tasks left: %w", err)
	}
	if err := os.MkdirAll(e.workRoot(), 0o700); err != nil {
		return nil, err
	}
	undelivered, err := e.loadJournal()
	if err != nil {
		return nil, err
	}
	e.ctx, e.stop = context.WithCancel(context.Background())
	e.taskCtx, e.halt = context.WithCancel(e.ctx)
	for _, a := range undelivered {
		e.workers.Go(func() { e.replicate([]*attempt{a}) })
	}
	e.workers.Go(e.packLoop)
	e.workers.Go(e.fetchAhead)
	e.workers.Go(func() { e.keepJournal(len(undelivered)) })
	return e, nil
}

func (e *Executor) workRoot() string { return filepath.Join(e.cfg.Dir, "work") }

// Close stops the running tasks, and journals the results that are not delivered.
func (e *Executor) Close() {
	e.Halt()
	e.stop()
	e.workers.Wait()
}

// Halt stops the running tasks, starts no more, and returns when their processes
// have ended. Results that exist are still delivered.
func (e *Executor) Halt() {
	e.mu.Lock()
	e.halt()
	e.mu.Unlock()
	e.tasks.Wait()
}

// Apply takes in what the leader sent.
func (e *Executor) Apply(u *link.Update) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.linked = true
	if u.Directory != nil {
		e.name = u.Directory.Name
	}
	for _, assignment := range u.Assign {
		e.add(assignment, u.Jobs)
	}
	for _, id := range u.Drop {
		if a := e.attempts[id]; a != nil {
			e.drop(a)
		}
	}
	for _, id := range u.Recall {
		if a := e.attempts[id]; a != nil && a.phase == queued && !a.granted {
			e.leaveQueue(a, returned)
			e.post(a)
		}
	}
	for _, id := range u.Grant {
		if a := e.attempts[id]; a != nil {
			switch a.granted = true; a.phase {
			case asking:
				e.begin(a)
			case returned: // its start, asked for on an earlier link, was committed first
				a.phase = queued
				e.queue.Add(&a.Attempt)
			}
		}
	}
	e.dispatch()
}

func (e *Executor) add(assignment link.Assignment, jobs []link.Template) {
	if e.attempts[assignment.ID] != nil {
		return
	}
	t := e.templates[assignment.Job]
	if t == nil {
		t = &template{}
		for _, j := range jobs {
			if j.ID == assignment.Job {
				t.Template = j
			}
		}
		t.compiled, t.broken = t.Spec.Compile()
		e.templates[assignment.Job] = t
	}
	t.users++
	a := &attempt{Assignment: assignment, template: t}
	e.attempts[a.ID] = a
	e.queue.Add(&a.Attempt)
	if len(a.Row.Files) > 0 || !t.Shared.IsZero() {
		e.ahead = append(e.ahead, a)
		beacon.Poke(e.wakeAhead)
	}
}

// drop forgets an attempt, and stops it if it runs.
func (e *Executor) drop(a *attempt) {
	switch a.phase {
	case queued:
		e.leaveQueue(a, returned)
	case asking:
		e.queue.Release(&a.Attempt)
	case running:
		a.cancel()
	}
	delete(e.attempts, a.ID)
	if t := a.template; t != nil {
		if t.users--; t.users == 0 {
			delete(e.templates, a.Job)
		}
	}
}

func (e *Executor) leaveQueue(a *attempt, next phase) {
	if next == returned {
		e.queue.Remove(&a.Attempt)
	}
	a.phase = next
	if a.fetched {
		a.fetched = false
		e.fetched--
		beacon.Poke(e.wakeAhead)
	}
}

func (a *attempt) gated() bool { return !a.granted && link.Gated(&a.Attempt, &a.template.Spec) }

// dispatch gives free slots to the attempts that are next.
func (e *Executor) dispatch() {
	may := func(next *ledger.Attempt) bool { return e.linked || !e.attempts[next.ID].gated() }
	for e.taskCtx.Err() == nil {
		next := e.queue.Take(may)
		if next == nil {
			return
		}
		a := e.attempts[next.ID]
		a.Started, a.began = e.cfg.Clock.Now(), time.Now()
		if e.leaveQueue(a, asking); !a.gated() {
			e.begin(a)
		}
		e.post(a)
	}
}

func (e *Executor) begin(a *attempt) {
	if e.taskCtx.Err() != nil {
		return
	}
	ctx, cancel := context.WithCancel(e.taskCtx)
	a.phase, a.cancel = running, cancel
	store := e.cfg.Keeper.Store
	a.stdout, a.stderr = &capture{store: store}, &capture{store: store}
	start := startOrder{ctx, a, e.name}
	if e.heir != nil && e.heir.attempt == nil {
		*e.heir = start
		return
	}
	e.tasks.Go(func() { e.work(start) })
}

type startOrder struct {
	ctx     context.Context
	attempt *attempt
	node    string
}

// work runs an attempt, and then whichever gets its slot. Handing that to a new
// goroutine would leave the slot idle for a good part of a short task.
func (e *Executor) work(next startOrder) {
	for next.attempt != nil {
		ctx, a := next.ctx, next.attempt
		e.run(ctx, a, next.node)
		// What was told to stop has no outcome, whatever its exit code.
		next = e.end(a, ctx.Err() == nil && e.packing.Acquire(ctx, a.small.weight()) == nil)
	}
}

// end frees an attempt's slot, and sends its outcome on its way. It returns
// the next attempt for its caller to run, if one can start.
func (e *Executor) end(a *attempt, counts bool) (next startOrder) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.queue.Release(&a.Attempt)
	a.cancel()
	a.ended = time.Now()
	switch {
	case !counts:
	case a.small.empty() && len(a.copies) == 0 && !a.needsManifest():
		a.phase = finished
		e.post(a)
	default:
		a.phase, e.unpacked = packing, append(e.unpacked, a)
		beacon.Poke(e.wakePack)
	}
	e.heir = &next
	e.dispatch()
	e.heir = nil
	return next
}
