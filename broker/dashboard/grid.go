package dashboard

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sinope-grid/sinope/broker/client"
)

const (
	// recentJobs is how many jobs the grid's page shows.
	recentJobs = 5
	// tileNodes is the size of the largest grid whose nodes each get a tile with a name.
	tileNodes = 36
)

// capacity sums up some nodes. Slots and load count only those that are up.
type capacity struct {
	Nodes []client.Node
	// Others counts by state those that are not ready.
	Others        []share
	Ready, Voters int
	// Declining counts the ready ones that yield to their owners, or whose batch systems refuse jobs.
	Declining      int
	Slots, Running int
	Load           float64
}

func nodeState(n client.Node) string { return string(n.State) }

func sumUp(nodes []client.Node) capacity {
	c := capacity{Nodes: nodes}
	c.Others = slices.DeleteFunc(tally(nodes, nodeState), func(s share) bool { return s.Name == string(client.NodeReady) })
	for _, n := range nodes {
		if n.Voter {
			c.Voters++
		}
		if n.State == client.NodeReady {
			c.Ready++
			if n.Yielding || n.Trouble != "" {
				c.Declining++
			}
		}
		if n.State != client.NodeLost {
			c.Slots, c.Running = c.Slots+n.CPUs, c.Running+n.Running-n.Suspended
			c.Load += n.Load * float64(n.CPUs)
		}
	}
	c.Load /= float64(max(c.Slots, 1))
	return c
}

type site struct {
	Name string
	capacity
}

// bySite takes nodes that are sorted by site.
func bySite(nodes []client.Node) []site {
	var sites []site
	for len(nodes) > 0 {
		end := 1
		for end < len(nodes) && nodes[end].Site == nodes[0].Site {
			end++
		}
		sites = append(sites, site{nodes[0].Site, sumUp(nodes[:end])})
		nodes = nodes[end:]
	}
	return sites
}

type gridView struct {
	client.Grid
	All   capacity
	Sites []site
	Tiles bool

	Jobs                []client.Status
	Unfinished, Waiting int

	Search, State string
	Filters       []filter
	Rows          []client.Node
	Pager         pager
}

func (s *server) gridPage(r *http.Request) (view, error) {
	var (
		g     gridView
		nodes []client.Node
		jobs  []client.Status
	)
	calls, ctx := errgroup.WithContext(r.Context())
	calls.Go(func() (err error) { g.Grid, err = s.grid.Grid(ctx); return err })
	calls.Go(func() (err error) { nodes, err = s.grid.Nodes(ctx); return err })
	calls.Go(func() (err error) { jobs, err = s.listJobs(ctx); return err })
	if err := calls.Wait(); err != nil {
		return view{}, err
	}
	g.setNodes(r, nodes)
	g.setJobs(jobs)
	return view{Title: "Grid", Pace: live, template: "grid", data: g}, nil
}

func (g *gridView) setNodes(r *http.Request, nodes []client.Node) {
	slices.SortFunc(nodes, func(a, b client.Node) int {
		return cmp.Or(cmp.Compare(a.Site, b.Site), compareNames(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
	g.All, g.Sites, g.Tiles = sumUp(nodes), bySite(nodes), len(nodes) <= tileNodes

	g.Search, g.State = r.URL.Query().Get("q"), r.URL.Query().Get("state")
	found := slices.DeleteFunc(slices.Clone(nodes), func(n client.Node) bool {
		return !matches(g.Search, append([]string{n.Name, n.Site}, n.Labels...)...)
	})
	g.Filters = filters(r, len(found), tally(found, nodeState))
	found = slices.DeleteFunc(found, func(n client.Node) bool { return g.State != "" && string(n.State) != g.State })
	g.Rows, g.Pager = stretch(r, found)
}

// setJobs prefers unfinished jobs to newer ones.
func (g *gridView) setJobs(jobs []client.Status) {
	var finished []client.Status
	for _, j := range jobs {
		if j.State.Finished() {
			finished = append(finished, j)
			continue
		}
		g.Jobs, g.Unfinished, g.Waiting = append(g.Jobs, j), g.Unfinished+1, g.Waiting+j.Tasks.Waiting
	}
	g.Jobs = append(g.Jobs, finished...)[:min(len(jobs), recentJobs)]
}

// compareNames puts node2 before node10.
func compareNames(a, b string) int {
	const digits = "0123456789"
	return cmp.Or(cmp.Compare(strings.TrimRight(a, digits), strings.TrimRight(b, digits)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

// matches reports whether each word of a search is in one of the fields.
func matches(search string, fields ...string) bool {
	text := strings.ToLower(strings.Join(fields, " "))
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(search)), func(word string) bool { return !strings.Contains(text, word) })
}

// heat grades a node's load from 0 to 4.
func heat(load float64) int { return min(int(load*5), 4) }

// busy is the part of a node's slots that are in use.
func busy(n client.Node) float64 { return float64(n.Busy) / float64(max(n.CPUs, 1)) }

func (s *server) nodePage(r *http.Request) (view, error) {
	nodes, err := s.grid.Nodes(r.Context())
	if err != nil {
		return view{}, err
	}
	name := r.PathValue("node")
	i := slices.IndexFunc(nodes, func(n client.Node) bool { return n.ID == name || n.Name == name })
	if i < 0 {
		return missing("No such node", "It has left the grid, or never joined.", "/", "See the nodes"), nil
	}
	return view{Title: plain(nodes[i].Name), Pace: live, template: "node", data: nodes[i]}, nil
}
