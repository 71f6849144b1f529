package ga_test

import (
	"cmp"
	"context"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/sinope-grid/sinope/ga"
)

// problems draws problems with every optional part, and with many ties.
func problems(maxTasks, maxProcessors int) *rapid.Generator[*ga.Problem] {
	return rapid.Custom(func(t *rapid.T) *ga.Problem {
		p := &ga.Problem{
			Tasks:      rapid.IntRange(0, maxTasks).Draw(t, "tasks"),
			Processors: rapid.IntRange(1, maxProcessors).Draw(t, "processors"),
		}
		unit := rapid.SampledFrom([]float64{1, 0.125, 0x1p-30, 0x1p40}).Draw(t, "unit")
		numbers := func(label string, n, least, most int, mayBeInfinite bool) []float64 {
			values := make([]float64, n)
			for i := range values {
				values[i] = unit * float64(rapid.IntRange(least, most).Draw(t, label))
				if mayBeInfinite && rapid.IntRange(0, 4).Draw(t, "infinite") == 4 {
					values[i] = math.Inf(1)
				}
			}
			return values
		}
		related := rapid.Bool().Draw(t, "related")
		for range p.Tasks {
			row := numbers("time", p.Processors, 0, 40, true)
			if related || math.IsInf(slices.Min(row), 1) {
				work := numbers("work", 1, 0, 40, false)[0]
				for j := range row {
					row[j] = work * float64(1+j/2)
				}
			}
			p.Times = append(p.Times, row...)
		}
		if rapid.Bool().Draw(t, "busy") {
			p.Ready = numbers("ready", p.Processors, 0, 100, false)
		}
		if rapid.Bool().Draw(t, "due") {
			p.Deadlines = numbers("deadline", p.Tasks, -10, 100, true)
		}
		return p
	})
}

// exhaustive tries every placement in every order.
func exhaustive(t *rapid.T, p *ga.Problem) ga.Schedule {
	var best ga.Schedule
	var extend func(genes []ga.Gene, processor int, placed uint)
	extend = func(genes []ga.Gene, processor int, placed uint) {
		if len(genes) == p.Tasks {
			if s := evaluate(t, p, genes); best.Genes == nil || s.Better(best) {
				best = s
			}
			return
		}
		for task := range p.Tasks {
			for j := processor; j < p.Processors && placed&(1<<task) == 0; j++ {
				if !math.IsInf(p.Times[task*p.Processors+j], 1) {
					extend(append(genes, ga.Gene{Task: task, Processor: j}), j, placed|1<<task)
				}
			}
		}
	}
	extend(make([]ga.Gene, 0, p.Tasks), 0, 0)
	return best
}

func evaluate(t rapid.TB, p *ga.Problem, genes []ga.Gene) ga.Schedule {
	t.Helper()
	s, err := p.Evaluate(genes)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func solve(t rapid.TB, p *ga.Problem, o ga.Options) ga.Result {
	t.Helper()
	result, err := ga.Solve(context.Background(), p, o)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestEveryScheduleIsValid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := problems(40, 6).Draw(t, "problem")
		seed := rapid.Uint64().Draw(t, "seed")
		bound := p.LowerBound()
		for name, s := range map[string]ga.Schedule{
			"seed": ga.Seed(p), "min-min": ga.MinMin(p), "fcfs": ga.FCFS(p),
			"round-robin": ga.RoundRobin(p), "least loaded": ga.LeastLoaded(p),
			"ga":      solve(t, p, ga.Options{Config: ga.Config{Seed: seed}, Islands: 2, Generations: 4, Interval: 2}).Schedule,
			"classic": solve(t, p, ga.Options{Config: ga.Config{Seed: seed, Classic: true, Population: 5}, Generations: 4, Interval: 2}).Schedule,
		} {
			if again := evaluate(t, p, s.Genes); again.Makespan != s.Makespan || again.Missed != s.Missed || again.Lateness != s.Lateness {
				t.Fatalf("%s claims %+v, but its genes give %+v", name, s, again)
			}
			if !(bound <= s.Makespan) {
				t.Fatalf("%s takes %v, below the bound %v", name, s.Makespan, bound)
			}
			for _, fitness := range []float64{p.Fitness(s), p.ClassicFitness(s)} {
				if !(fitness >= 0 && fitness <= 1) {
					t.Fatalf("%s has fitness %v", name, fitness)
				}
			}
		}
	})
}

func TestBoundIsNeverAboveTheOptimum(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := problems(6, 3).Draw(t, "problem")
		p.Deadlines = nil
		if bound, best := p.LowerBound(), exhaustive(t, p); !(bound <= best.Makespan) {
			t.Fatalf("bound %v, optimum %+v", bound, best)
		}
	})
}

func TestSmallProblemsReachTheOptimum(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := problems(6, 3).Draw(t, "problem")
		got := solve(t, p, ga.Options{Config: ga.Config{Seed: rapid.Uint64().Draw(t, "seed")}, Generations: 100})
		if best := exhaustive(t, p); best.Better(got.Schedule) {
			t.Fatalf("got %+v, optimum %+v", got.Schedule, best)
		}
	})
}

func TestAnIslandOnlyImprovesOnTheSeed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := problems(40, 6).Draw(t, "problem")
		island, err := ga.NewIsland(p, ga.Config{Seed: rapid.Uint64().Draw(t, "seed")})
		if err != nil {
			t.Fatal(err)
		}
		before, optimal := ga.Seed(p), false
		for range 8 {
			now := island.Best()
			if before.Better(now) || optimal && now.Better(before) {
				t.Fatalf("went from %+v (optimal: %v) to %+v", before, optimal, now)
			}
			before, optimal = now, island.Optimal()
			island.Evolve(context.Background())
		}
	})
}

func TestTasksWithoutDeadlinesRunLongestFirst(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := problems(30, 4).Draw(t, "problem")
		p.Deadlines = nil
		queues := make([][]int, p.Processors)
		for _, g := range solve(t, p, ga.Options{Islands: 1, Generations: 3}).Genes {
			queues[g.Processor] = append(queues[g.Processor], g.Task)
		}
		for j, queue := range queues {
			if !slices.IsSortedFunc(queue, func(a, b int) int {
				return cmp.Or(cmp.Compare(p.Times[b*p.Processors+j], p.Times[a*p.Processors+j]), a-b)
			}) {
				t.Fatalf("processor %d runs %v", j, queue)
			}
		}
	})
}
