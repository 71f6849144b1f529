package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/sinope-grid/sinope/agent"
	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/ga"
	"github.com/sinope-grid/sinope/gossip"
	"github.com/sinope-grid/sinope/internal/fields"
	"github.com/sinope-grid/sinope/internal/ledger"
)

func (s *site) setter() fields.Setter {
	*s = site{nodes: 1, slots: 1, memory: 16 << 30, speed: constant(1), latency: job.Duration(time.Millisecond)}
	speeds := quantity{fields.Number(0.001, 1000), 0.001, 1000}
	return func(n *yaml.Node) error {
		return fields.Set{
			"name":    fields.Scalar(&s.name, fields.Text),
			"nodes":   fields.Scalar(&s.nodes, fields.Whole(1, maxNodes)),
			"slots":   fields.Scalar(&s.slots, fields.Whole(1, maxSlots)),
			"memory":  fields.Scalar(&s.memory, job.ParseSize),
			"speed":   speeds.varying(&s.speed),
			"latency": fields.Scalar(&s.latency, timeSpan),
			"bandwidth": fields.Scalar(&s.bandwidth, func(rate string) (job.Size, error) {
				return job.ParseSize(strings.TrimSuffix(rate, "/s"))
			}),
			"load": func(n *yaml.Node) error {
				f := s.loaded.fields()
				f["share"] = fields.Scalar(&s.share, fields.Number(0.01, 1))
				if len(n.Content) > 2 {
					return f.Read(n, "share", "after", "for")
				}
				return f.Read(n, "share")
			},
			"crashes":       func(n *yaml.Node) error { return s.crashes.fields().Read(n, "after", "for") },
			"cuts":          func(n *yaml.Node) error { return s.cuts.fields().Read(n, "after", "for") },
			"outages":       fields.List(&s.outages, (*outage).setter),
			"task-failures": quantity{fields.Number(0, 1), 0, 1}.varying(&s.taskFailures),
			"unreachable":   fields.Scalar(&s.unreachable, fields.OneOf(map[string]bool{"true": true, "false": false})),
			"report-noise":  fields.Scalar(&s.noise, fields.Number(0, 2)),
		}.Read(n)
	}
}

func (s *spells) fields() fields.Set {
	return fields.Set{"after": fields.Scalar(&s.gap, positiveSpan), "for": fields.Scalar(&s.length, positiveSpan)}
}

func (o *outage) setter() fields.Setter {
	return func(n *yaml.Node) error {
		return fields.Set{
			"at":   fields.Scalar(&o.at, timeSpan),
			"for":  fields.Scalar(&o.length, positiveSpan),
			"kind": fields.Scalar(&o.fault, fields.OneOf(map[string]fault{"crash": crash, "cut": cut})),
		}.Read(n, "at")
	}
}

func (s *source) setter() fields.Setter {
	return func(n *yaml.Node) error {
		*s = source{line: n.Line, jobs: 1, tasks: constant(1), cpus: constant(1)}
		f := fields.Set{
			"jobs":           fields.Scalar(&s.jobs, fields.Whole(1, job.MaxTasks)),
			"gap":            times().varying(&s.gap),
			"tasks":          counts(job.MaxTasks).varying(&s.tasks),
			"time":           times().varying(&s.time),
			"cpus":           counts(maxSlots).varying(&s.cpus),
			"memory":         sizes().varying(&s.memory),
			"input":          sizes().varying(&s.input),
			"deadline":       times().varying(&s.deadlineAfter),
			"deadline-slack": fields.Scalar(&s.slack, fields.Number(0.1, 1000)),
			"range":          fields.Scalar(&s.units, fields.Whole(1, 1<<40)),
			"input-follows-time": func(n *yaml.Node) error {
				return fields.Set{
					"per-second": fields.Scalar(&s.inputPerSecond, job.ParseSize),
					"within":     fields.Scalar(&s.inputError, fields.Number(0, 0.99)),
				}.Read(n, "per-second")
			},
		}
		drawn := false
		for name, set := range f {
			f[name] = func(n *yaml.Node) error { drawn = true; return set(n) }
		}
		f["trace"] = fields.Scalar(&s.trace, fields.Text)
		f["start"] = fields.Scalar(&s.start, timeSpan)
		f["priority"] = fields.Scalar(&s.priority, fields.Whole(-1000, 1000))
		f["user"] = fields.Scalar(&s.user, fields.Text)
		f["max-running"] = fields.Scalar(&s.maxRunning, fields.Whole(1, job.MaxTasks))
		f["min-reliability"] = fields.Scalar(&s.minReliability, fields.Whole(0, 100))
		f["site"] = fields.Scalar(&s.require, func(name string) ([]string, error) { return []string{"site=" + name}, nil })
		switch err := f.Read(n); {
		case err != nil:
			return err
		case s.trace != "" && drawn:
			return fields.ErrorAt(n.Line, "a trace gives its own jobs; nothing that describes jobs or tasks goes with it")
		case s.units > 0 && (len(s.tasks.values) != 1 || s.tasks.values[0] != 1):
			return fields.ErrorAt(n.Line, "a range is cut into tasks by the scheduler; leave out tasks")
		case s.trace == "" && s.time.values == nil:
			return fields.ErrorAt(n.Line, "these jobs have no run time; add time, or a trace")
		}
		return nil
	}
}

func (a *Arrangement) settings() fields.Set {
	c := &a.config
	rate := func(s string) (float64, error) {
		chance, err := fields.Number(0, 1)(s)
		return cmp.Or(chance, -1), err // to ga, 0 is the default
	}
	return fields.Set{
		"batch-size": fields.Scalar(&c.BatchSize, fields.Whole(1, ledger.MaxPlacements)),
		"batch-wait": fields.Scalar(&c.BatchWait, func(s string) (time.Duration, error) {
			wait, err := timeSpan(s)
			return max(wait.Std(), 1), err // and so it is to the scheduler
		}),
		"rebalance": fields.Scalar(&c.Rebalancer, fields.OneOf(map[string]agent.Rebalancer{
			"network": agent.RebalanceNetwork, "threshold": agent.RebalanceThreshold, "off": agent.RebalanceOff, "false": agent.RebalanceOff,
		})),
		"move-cost": fields.Scalar(&c.MoveCost, func(s string) (time.Duration, error) {
			cost, err := positiveSpan(s)
			return cost.Std(), err
		}),
		"load-reports": fields.Scalar(&a.reports, fields.OneOf(map[string]gossip.Reports{
			"change": gossip.OnChange, "periodic": gossip.Periodic, "demand": gossip.OnDemand,
		})),
		"report-every":       fields.Scalar(&a.reportEvery, positiveSpan),
		"no-feedback-for":    fields.Scalar(&a.timeout, positiveSpan),
		"islands":            fields.Scalar(&c.Islands, fields.Whole(1, 1024)),
		"population":         fields.Scalar(&c.Population, fields.Whole(2, 10_000)),
		"crossover":          fields.Scalar(&c.CrossoverRate, rate),
		"mutation":           fields.Scalar(&c.MutationRate, rate),
		"migration":          fields.Scalar(&c.Migration, fields.OneOf(map[string]ga.Migration{"sync": ga.MigrateSync, "off": ga.MigrateOff})),
		"migration-interval": fields.Scalar(&c.MigrationInterval, fields.Whole(1, 1_000_000)),
		"generations":        fields.Scalar(&a.generations, fields.Whole(1, 1_000_000)),
	}
}

func parsePolicy(name string) (job.Policy, error) {
	policies := map[string]job.Policy{}
	for _, p := range job.Policies() {
		policies[string(p)] = p
	}
	return fields.OneOf(policies)(name)
}

// arrange reads the policies to compare, which are all of them by default.
func (s *Scenario) arrange(common Arrangement, policies *yaml.Node) error {
	s.common = common
	if policies == nil {
		for _, p := range job.Policies() {
			s.Arrangements = append(s.Arrangements, common.with(p))
		}
		return nil
	}
	var names []string
	read := fields.List(&s.Arrangements, func(a *Arrangement) fields.Setter {
		return func(n *yaml.Node) (err error) {
			*a = common
			f := a.settings()
			f["name"], f["policy"] = fields.Scalar(&a.Name, fields.Text), fields.Scalar(&a.policy, parsePolicy)
			if n.Kind == yaml.MappingNode {
				err = f.Read(n, "policy")
			} else if err = f["policy"](n); err != nil {
				err = fields.ErrorAt(n.Line, "policies: %w", err)
			}
			if *a = a.with(a.policy); err == nil && slices.Contains(names, a.Name) {
				err = fields.ErrorAt(n.Line, "%q is listed twice; give each entry a name of its own", a.Name)
			}
			names = append(names, a.Name)
			return err
		}
	})
	err := read(policies)
	if len(s.Arrangements) == 0 {
		return fields.ErrorAt(policies.Line, "policies: %w", err)
	}
	return err
}

func (a Arrangement) with(policy job.Policy) Arrangement {
	a.policy, a.Name = policy, cmp.Or(a.Name, string(policy))
	return a
}

// Choose compares the named arrangements or policies, in place of the scenario's.
func (s *Scenario) Choose(names []string) error {
	known := map[string]Arrangement{}
	for _, p := range job.Policies() {
		known[string(p)] = s.common.with(p)
	}
	for _, a := range s.Arrangements {
		known[strings.ToLower(a.Name)] = a
	}
	s.Arrangements = nil
	for _, name := range names {
		a, err := fields.OneOf(known)(strings.TrimSpace(name))
		if err != nil {
			return fmt.Errorf("--policy: %w", err)
		}
		s.Arrangements = append(s.Arrangements, a)
	}
	return nil
}
