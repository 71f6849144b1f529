package broker

import (
	"slices"
	"strings"

	"github.com/sinope-grid/sinope/broker/client"
	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/internal/ledger"
	"github.com/sinope-grid/sinope/internal/phrase"
	"github.com/sinope-grid/sinope/internal/rows"
)

// jobMisfit says why no node can take a job's tasks, or the largest of them. It is zero if one can.
func jobMisfit(l *ledger.Ledger, j *ledger.Job) client.Reason {
	needs := rows.NeedsOf(&j.Submit, job.Row{})
	if !j.Varied || j.Largest.CPUs == needs.CPUs && j.Largest.Mem == needs.Mem {
		return misfit(l, j, needs, "each task needs")
	}
	// The most CPUs and the most memory may be different tasks'.
	if found := misfit(l, j, ledger.Needs{CPUs: j.Largest.CPUs, GPUs: needs.GPUs}, "some tasks need"); found.Code != "" {
		return found
	}
	return misfit(l, j, ledger.Needs{Mem: j.Largest.Mem, GPUs: needs.GPUs}, "some tasks need")
}

// misfit sifts the nodes in service by what does not pass by itself, and names
// the first demand that none is left to meet.
func misfit(l *ledger.Ledger, j *ledger.Job, needs ledger.Needs, who string) client.Reason {
	var serving, meeting, holding, reliable int
	var most ledger.Needs
	var best job.Reliability
	for _, n := range l.Nodes() {
		if !n.Staying() || !n.Roles.Executor {
			continue
		}
		if serving++; !n.Meets(j.Spec.Require) {
			continue
		}
		most.CPUs, most.Mem, most.GPUs = max(most.CPUs, n.CPUs), max(most.Mem, n.Mem), max(most.GPUs, n.GPUs)
		if meeting++; !n.Holds(needs) {
			continue
		}
		rate := n.Conduct.SuccessRate()
		if holding, best = holding+1, max(best, rate); rate < j.Spec.MinReliability {
			continue
		}
		if reliable++; reliable >= j.Spec.Verify {
			return client.Reason{}
		}
	}
	required, such := strings.Join(j.Spec.Require, " and "), ""
	if meeting < serving {
		such = " with " + required
	}
	switch {
	case serving == 0:
		return reason("no_node", "no node of the grid runs tasks, so the job waits for one that does")
	case meeting == 0:
		return reason("label", "no node has %s, so the job waits for one that does", required)
	case needs.CPUs > most.CPUs:
		return reason("cpus", "%s %d CPUs, and the largest node%s has %d", who, needs.CPUs, such, most.CPUs)
	case needs.Mem > most.Mem:
		return reason("memory", "%s %v, and the largest node%s has %v", who, needs.Mem, such, most.Mem)
	case needs.GPUs > 0 && most.GPUs == 0:
		return reason("gpus", "%s %s, and no node%s has any", who, phrase.Counted(needs.GPUs, "GPU"), such)
	case needs.GPUs > most.GPUs:
		return reason("gpus", "%s %d GPUs, and the largest node%s has %d", who, needs.GPUs, such, most.GPUs)
	case holding == 0:
		return reason("size", "%s %s, and no node%s has all that at once", who, needsText(needs), such)
	case reliable == 0:
		return reason("reliability", "--min-reliability asks for a success rate of %d%%, and the best node that suits has %d%%",
			int(j.Spec.MinReliability), int(best))
	}
	return reason("verify", "--verify %d needs as many nodes, and %d can run the job, so it waits for more", j.Spec.Verify, reliable)
}

func needsText(needs ledger.Needs) string {
	parts := []string{phrase.Counted(max(needs.CPUs, 1), "CPU")}
	if needs.Mem > 0 {
		parts = append(parts, needs.Mem.String())
	}
	if needs.GPUs > 0 {
		parts = append(parts, phrase.Counted(needs.GPUs, "GPU"))
	}
	return listed(parts)
}

// hindrances are a job's warnings about its nodes: a misfit, a pool that refuses
// it, and whatever else keeps it from every node that suits.
func hindrances(l *ledger.Ledger, j *ledger.Job, misfit string) (warnings []string) {
	if misfit != "" {
		return []string{misfit}
	}
	if j.Unfinished() == j.Running() && j.Uncut() == 0 {
		return nil
	}
	needs := rows.NeedsOf(&j.Submit, job.Row{})
	stopped := !slices.ContainsFunc(l.Nodes(), func(n *ledger.Node) bool { return j.Admits(n, 0, needs) })
	for _, r := range absences(l, j, 0, needs) {
		if r.Code == "pool_refusal" || stopped && r.Code != "trial" {
			warnings = append(warnings, r.Text)
		}
	}
	return warnings
}

// absences says why nodes that suit a task cannot have it now, for the first few of them.
func absences(l *ledger.Ledger, j *ledger.Job, task int, needs ledger.Needs) (reasons []client.Reason) {
	avoids := j.Avoids(task)
	for _, n := range l.Nodes() {
		if n.Roles.Executor && n.Service != ledger.Removed && !j.Admits(n, task, needs) && j.Suits(n, needs) && !slices.Contains(avoids, n.ID) {
			if reasons = append(reasons, absence(j, n, task, needs)); len(reasons) == 2*namesShown {
				break
			}
		}
	}
	return reasons
}

func absence(j *ledger.Job, n *ledger.Node, task int, needs ledger.Needs) client.Reason {
	switch c := &n.Conduct; {
	case !n.Live():
		return reason("node_away", "%s would suit, but was lost at %v", n.Name, n.Lost)
	case !n.Staying():
		return reason("node_away", "%s would suit, but is draining", n.Name)
	case n.Condition.Trouble != "":
		return reason("pool_refusal", "the pool %s refuses batch jobs, and says: %s", n.Name, n.Condition.Trouble)
	case n.Condition.Bars(needs):
		return reason("pool_refusal", "the pool %s refuses batch jobs that are large enough, and says: %s", n.Name, n.Condition.TooLarge)
	case n.Quarantined():
		return reason("quarantine", "%s is quarantined for tasks that failed or stuck there (last: %s); its success rate is %d%%, and it gets only probes",
			n.Name, c.Complaint, int(c.SuccessRate()))
	case n.Benched():
		return reason("trial", "%s failed %s in a row, and gets only probes until those have run elsewhere", n.Name, phrase.Counted(c.Strikes, "task"))
	case n.Condition.Yielding:
		return reason("yielding", "%s is yielding to its owner, who keeps it busy", n.Name)
	case j.Crowded(n, task, needs):
		return reason("suspended", "%s would suit, but suspended tasks hold its memory or GPUs until they are resumed or cancelled", n.Name)
	}
	return reason("reliability", "%s has a success rate of %d%%, and --min-reliability asks for %d%%",
		n.Name, int(n.Conduct.SuccessRate()), int(j.Spec.MinReliability))
}
