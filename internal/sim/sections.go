package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/sinope-grid/sinope/broker/job"
	"github.com/sinope-grid/sinope/ga"
	"github.com/sinope-grid/sinope/internal/ledger"
)

func (s *site) setter() setter {
	*s = site{nodes: 1, slots: 1, memory: 16 << 30, speed: constant(1), latency: job.Duration(time.Millisecond)}
	speeds := quantity{number(0.001, 1000), 0.001, 1000}
	return func(n *yaml.Node) error {
		return fields{
			"name":    scalar(&s.name, text),
			"nodes":   scalar(&s.nodes, whole(1, maxNodes)),
			"slots":   scalar(&s.slots, whole(1, maxSlots)),
			"memory":  scalar(&s.memory, job.ParseSize),
			"speed":   speeds.varying(&s.speed),
			"latency": scalar(&s.latency, timeSpan),
			"bandwidth": scalar(&s.bandwidth, func(rate string) (job.Size, error) {
				return job.ParseSize(strings.TrimSuffix(rate, "/s"))
			}),
			"load": func(n *yaml.Node) error {
				f := s.loaded.fields()
				f["share"] = scalar(&s.share, number(0.01, 1))
				if len(n.Content) > 2 {
					return f.read(n, "share", "after", "for")
				}
				return f.read(n, "share")
			},
			"crashes":       func(n *yaml.Node) error { return s.crashes.fields().read(n, "after", "for") },
			"cuts":          func(n *yaml.Node) error { return s.cuts.fields().read(n, "after", "for") },
			"outages":       list(&s.outages, (*outage).setter),
			"task-failures": scalar(&s.taskFailures, number(0, 1)),
		}.read(n)
	}
}

func (s *spells) fields() fields {
	return fields{"after": scalar(&s.gap, positiveSpan), "for": scalar(&s.length, positiveSpan)}
}

func (o *outage) setter() setter {
	return func(n *yaml.Node) error {
		return fields{
			"at":   scalar(&o.at, timeSpan),
			"for":  scalar(&o.length, positiveSpan),
			"kind": scalar(&o.fault, oneOf(map[string]fault{"crash": crash, "cut": cut})),
		}.read(n, "at")
	}
}

func (s *source) setter() setter {
	return func(n *yaml.Node) error {
		*s = source{line: n.Line, jobs: 1, tasks: constant(1), cpus: constant(1)}
		f := fields{
			"jobs":     scalar(&s.jobs, whole(1, job.MaxTasks)),
			"gap":      times().varying(&s.gap),
			"tasks":    counts(job.MaxTasks).varying(&s.tasks),
			"time":     times().varying(&s.time),
			"cpus":     counts(maxSlots).varying(&s.cpus),
			"memory":   sizes().varying(&s.memory),
			"input":    sizes().varying(&s.input),
			"deadline": times().varying(&s.deadlineAfter),
		}
		drawn := false
		for name, set := range f {
			f[name] = func(n *yaml.Node) error { drawn = true; return set(n) }
		}
		f["trace"] = scalar(&s.trace, text)
		f["start"] = scalar(&s.start, timeSpan)
		f["priority"] = scalar(&s.priority, whole(-1000, 1000))
		f["site"] = scalar(&s.require, func(name string) ([]string, error) { return []string{"site=" + name}, nil })
		switch err := f.read(n); {
		case err != nil:
			return err
		case s.trace != "" && drawn:
			return errorAt(n.Line, "a trace gives its own jobs; only start, priority and site go with it")
		case s.trace == "" && s.time.values == nil:
			return errorAt(n.Line, "these jobs have no run time; add time, or a trace")
		}
		return nil
	}
}

func (a *Arrangement) settings() fields {
	c := &a.config
	rate := func(s string) (float64, error) {
		chance, err := number(0, 1)(s)
		return cmp.Or(chance, -1), err // to ga, 0 is the default
	}
	return fields{
		"batch-size": scalar(&c.BatchSize, whole(1, ledger.MaxPlacements)),
		"batch-wait": scalar(&c.BatchWait, func(s string) (time.Duration, error) {
			wait, err := timeSpan(s)
			return max(wait.Std(), 1), err // and so it is to the scheduler
		}),
		"rebalance":          scalar(&c.NoRebalance, oneOf(map[string]bool{"on": false, "true": false, "off": true, "false": true})),
		"islands":            scalar(&c.Islands, whole(1, 1024)),
		"population":         scalar(&c.Population, whole(2, 10_000)),
		"crossover":          scalar(&c.CrossoverRate, rate),
		"mutation":           scalar(&c.MutationRate, rate),
		"migration":          scalar(&c.Migration, oneOf(map[string]ga.Migration{"sync": ga.MigrateSync, "off": ga.MigrateOff})),
		"migration-interval": scalar(&c.MigrationInterval, whole(1, 1_000_000)),
		"generations":        scalar(&a.generations, whole(1, 1_000_000)),
	}
}

func parsePolicy(name string) (job.Policy, error) {
	policies := map[string]job.Policy{}
	for _, p := range job.Policies() {
		policies[string(p)] = p
	}
	return oneOf(policies)(name)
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
	read := list(&s.Arrangements, func(a *Arrangement) setter {
		return func(n *yaml.Node) (err error) {
			*a = common
			f := a.settings()
			f["name"], f["policy"] = scalar(&a.Name, text), scalar(&a.policy, parsePolicy)
			if n.Kind == yaml.MappingNode {
				err = f.read(n, "policy")
			} else {
				err = placed(n.Line, "policies", f["policy"](n))
			}
			if *a = a.with(a.policy); err == nil && slices.Contains(names, a.Name) {
				err = errorAt(n.Line, "%q is listed twice; give each entry a name of its own", a.Name)
			}
			names = append(names, a.Name)
			return err
		}
	})
	return placed(policies.Line, "policies", read(policies))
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
		a, err := oneOf(known)(strings.TrimSpace(name))
		if err != nil {
			return fmt.Errorf("--policy: %w", err)
		}
		s.Arrangements = append(s.Arrangements, a)
	}
	return nil
}
