package broker

import (
	"fmt"
	"slices"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/ledger"
	"github.com/sinope-grid/sinope/internal/phrase"
	"github.com/sinope-grid/sinope/internal/predict"
)

// expect reports false if the time would be a mere guess.
func expect(l *ledger.Ledger, j *ledger.Job, needs ledger.Needs, n *ledger.Node) (likely predict.Estimate, known bool) {
	model := predict.For(l, j)
	return model.Time(needs, n), model.Runs > 0 || needs.Estimate > 0
}

// explainWait says why a task has not started.
func (q *inquiry) explainWait() {
	if q.j.Suspended(q.task) {
		q.explainSuspension()
	}
	q.explainParents()
	if t := q.j.Open(q.task); t != nil && len(t.Attempts) > 0 {
		if q.j.Eligible(q.task) {
			q.explainQueue(t.Attempts[0])
		}
		return
	}
	found := misfit(q.l, q.j, q.needs, q.it+" needs")
	if found.Code != "" {
		q.reasons = append(q.reasons, found)
	}
	switch admits := slices.ContainsFunc(q.l.Nodes(), func(n *ledger.Node) bool { return q.j.Admits(n, q.task, q.needs) }); {
	case found.Code == "" && !q.j.Eligible(q.task):
		return
	case !admits:
		q.explainAvoided()
	case q.j.Room() == 0:
		q.add("max_running", "--max-running is %d, and %d of the job's tasks run or are about to", q.j.Spec.MaxRunning, q.j.Placed())
		return
	case found.Code == "":
		q.explainBacklog()
	}
	q.reasons = append(q.reasons, absences(q.l, q.j, q.task, q.needs)...)
}

func (q *inquiry) explainParents() {
	for _, parent := range unfinishedParents(q.l, q.j) {
		left := "has " + phrase.Counted(parent.Unfinished(), "unfinished task")
		switch {
		case parent.Suspended(0):
			left = "is suspended"
		case parent.Growing():
			left = "is open for more tasks"
		case parent.Uncut() > 0:
			left = fmt.Sprintf("has %d numbers of its range to begin", parent.Uncut())
		}
		q.add("parent", "the job comes after job %d, which %s", parent.ID, left)
	}
	var names []string
	parents := q.j.Parents(q.task)
	for _, parent := range parents {
		if state := q.j.State(parent); state != ledger.Done {
			names = append(names, fmt.Sprintf("%s (%s)", q.name(parent), states()[state]))
		}
	}
	if len(names) > 0 {
		q.add("parent", "%s comes after %s, and still waits for %s", q.it, phrase.Counted(len(parents), "task"), listed(names))
	}
}

func (q *inquiry) explainAvoided() {
	var names []string
	for _, id := range q.j.Avoids(q.task) {
		names = append(names, nodeName(q.l, id))
	}
	if len(names) > 0 {
		q.add("tried", "%s has run on %s already, and waits for another node", q.it, listed(names))
	}
}

// explainBacklog counts what is ahead of a task that no node has yet.
func (q *inquiry) explainBacklog() {
	slots, busy, queued := 0, 0, 0
	for _, n := range q.l.Nodes() {
		if q.j.Admits(n, q.task, q.needs) {
			free, waiting := vacancy(n)
			slots, busy, queued = slots+n.CPUs, busy+n.CPUs-free.CPUs, queued+len(waiting)
		}
	}
	q.add("unplanned", "%s has no node yet; the nodes that suit it have %d of %s in use, and %s queued",
		q.it, busy, phrase.Counted(slots, "slot"), phrase.Counted(queued, "task"))
	if before := q.task - 1 - (q.j.Total - q.j.Unplaced()); before > 0 {
		q.add("ahead", "the job has %d tasks without a node, and at least %d of them have lower numbers", q.j.Unplaced(), before)
	}
	var higher, equal crowd
	for _, other := range q.l.Backlog() {
		switch {
		case other == q.j || !other.Eligible(0):
		case other.Spec.Priority > q.j.Spec.Priority:
			higher.add(other, other.Unplaced())
		case other.Spec.Priority == q.j.Spec.Priority:
			equal.add(other, other.Unplaced())
		}
	}
	q.explainCrowds(higher, equal)
}

// crowd is some tasks of other jobs.
type crowd struct {
	tasks int
	jobs  []string
	seen  map[*ledger.Job]bool
}

func (c *crowd) add(j *ledger.Job, tasks int) {
	if c.seen == nil {
		c.seen = map[*ledger.Job]bool{}
	}
	if c.tasks += tasks; !c.seen[j] {
		c.seen[j], c.jobs = true, append(c.jobs, fmt.Sprint("job ", j.ID))
	}
}

func (c *crowd) String() string { return phrase.Counted(c.tasks, "task") + " of " + listed(c.jobs) }

func (q *inquiry) explainCrowds(higher, equal crowd) {
	if higher.tasks > 0 {
		q.add("ahead", "higher priority goes first: %v", &higher)
	}
	if equal.tasks > 0 {
		q.add("ahead", "%s takes turns with %v", q.it, &equal)
	}
}

// vacancy returns what a node's started attempts leave free, and its other attempts.
// One that is suspended frees only its slots.
func vacancy(n *ledger.Node) (free ledger.Needs, waiting []*ledger.Attempt) {
	free = ledger.Needs{CPUs: n.CPUs, Mem: n.Mem, GPUs: n.GPUs}
	for _, a := range n.Queue {
		if a.Started == 0 {
			waiting = append(waiting, a)
			continue
		}
		if free.Mem, free.GPUs = max(free.Mem-a.Mem, 0), max(free.GPUs-a.GPUs, 0); a.Paused.Since == 0 {
			free.CPUs = max(free.CPUs-widthOn(n, a), 0)
		}
	}
	return free, waiting
}

func widthOn(n *ledger.Node, a *ledger.Attempt) int {
	if a.Alone {
		return n.CPUs
	}
	return a.CPUs
}

func fitsIn(free ledger.Needs, n *ledger.Node, a *ledger.Attempt) bool {
	return widthOn(n, a) <= free.CPUs && a.Mem <= free.Mem && a.GPUs <= free.GPUs
}

// explainQueue says what keeps a node from starting an attempt that it has.
func (q *inquiry) explainQueue(a *ledger.Attempt) {
	n := q.l.Node(a.Node)
	free, waiting := vacancy(n)
	var own, higher, equal crowd
	var wide *ledger.Attempt
	at, left := slices.Index(waiting, a), free
	for i, other := range waiting {
		switch {
		case other == a || !other.Owner().Eligible(other.Task) || other.Priority < a.Priority:
			continue
		case other.Priority > a.Priority:
			higher.add(other.Owner(), 1)
		case other.Owner() != q.j:
			equal.add(other.Owner(), 1)
		case i < at:
			own.add(q.j, 1)
		}
		if first := i < at || other.Priority > a.Priority; first && wide == nil && !fitsIn(left, n, other) {
			wide = other
		} else if first && wide == nil {
			left.CPUs, left.Mem, left.GPUs = left.CPUs-widthOn(n, other), left.Mem-other.Mem, left.GPUs-other.GPUs
		}
	}
	switch c := n.Condition; {
	case c.Yielding || c.Trouble != "":
		q.reasons = append(q.reasons, absence(q.j, n, q.task, a.Needs))
	case c.Unstarted > 0 && free.CPUs-c.Unstarted < a.CPUs:
		q.add("pool_queue", "%s is queued in the pool %s, where batch jobs provide %d of %s; a new one is expected to wait %v",
			q.it, n.Name, n.CPUs-c.Unstarted, phrase.Counted(n.CPUs, "slot"), c.QueueWait)
	case !fitsIn(left, n, a):
		q.explainShortage(a, n, left)
	case wide != nil:
		q.add("reservation", "%s is queued on %s, which has %s free but keeps that for task %d.%d; that needs %s",
			q.it, n.Name, phrase.Counted(left.CPUs, "slot"), wide.Job, wide.Task, needsText(wide.Needs))
	default:
		q.explainStart(a, n)
		return
	}
	if own.tasks > 0 {
		q.add("ahead", "ahead of it there: %s of its own job", phrase.Counted(own.tasks, "task"))
	}
	q.explainCrowds(higher, equal)
	q.explainChoice(a, n)
}

func (q *inquiry) explainShortage(a *ledger.Attempt, n *ledger.Node, free ledger.Needs) {
	queued := q.it + " is queued on " + n.Name
	switch width := widthOn(n, a); {
	case free.CPUs == 0:
		q.add("busy", "%s, which has %d of %s in use", queued, n.CPUs, phrase.Counted(n.CPUs, "slot"))
	case width > free.CPUs:
		q.add("cpus", "%s and needs %d slots; %d of %d are free, and are kept for it when its turn comes", queued, width, free.CPUs, n.CPUs)
	case a.Mem > free.Mem:
		q.add("memory", "%s and needs %v; other tasks, running or suspended, hold %v of %v", queued, a.Mem, n.Mem-free.Mem, n.Mem)
	default:
		q.add("gpus", "%s and needs %s; other tasks hold %d of %d", queued, phrase.Counted(a.GPUs, "GPU"), n.GPUs-free.GPUs, n.GPUs)
	}
}

// explainStart tells of an attempt that has room on its node.
func (q *inquiry) explainStart(a *ledger.Attempt, n *ledger.Node) {
	var inputs []string
	if a.Size > 0 && q.j.Units == 0 {
		inputs = append(inputs, job.Size(a.Size).String()+" of its own")
	}
	if !q.j.Shared.IsZero() {
		inputs = append(inputs, "the job's shared files")
	}
	if len(q.j.Spec.After)+len(q.j.Parents(q.task)) > 0 {
		inputs = append(inputs, "the outputs of what it comes after")
	}
	placed := fmt.Sprintf("%s was given to %s %v ago, and has room there", q.it, n.Name, max(q.now.Sub(a.Placed), 0))
	if len(inputs) > 0 {
		q.add("transfer", "%s; it starts once its inputs have arrived: %s", placed, listed(inputs))
	} else {
		q.add("starting", "%s; the node has yet to report its start", placed)
	}
}

// explainChoice says when an attempt should start, and why it does not go to a node that is idle.
func (q *inquiry) explainChoice(a *ledger.Attempt, here *ledger.Node) {
	model := predict.For(q.l, q.j)
	known := model.Runs > 0 || a.Estimate > 0
	wait := max(a.PlannedStart.Sub(q.now), 0)
	if known && wait > 0 {
		q.add("planned", "round %d planned its start for %v from now", a.Round, roughly(wait))
	}
	var idle *ledger.Node
	for _, n := range q.l.Nodes() {
		if n != here && q.j.Admits(n, q.task, a.Needs) && n.Condition.Unstarted == 0 && (idle == nil || model.Speed(n) > model.Speed(idle)) {
			if free, waiting := vacancy(n); len(waiting) == 0 && fitsIn(free, n, a) {
				idle = n
			}
		}
	}
	if idle == nil {
		return
	}
	if there, end := model.Time(a.Needs, idle).Mean, wait+model.Time(a.Needs, here).Mean; there > end {
		q.add("earlier_finish", "%s has room now, but would need %v for it; on %s it should finish in %v, the wait included",
			idle.Name, roughly(there), here.Name, roughly(end))
	} else {
		q.add("idle_node", "%s has room now; the task moves there if the gain is judged to outweigh the cost", idle.Name)
	}
}
