package gossip

// Reports says when a node tells the others its load.
type Reports string

// The modes. The empty string means OnChange.
const (
	OnChange Reports = "change"
	Periodic Reports = "periodic"
	OnDemand Reports = "demand"
)

// Ask has a node report its load soon. It does not block.
func (g *Gossip) Ask(string) {}
