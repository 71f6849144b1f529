package exec

import "time"

// Yield says how a node makes way for the owner of its machine.
type Yield struct {
	// On suspends the tasks while other programs keep the machine busy.
	On bool `msgpack:"on,omitempty"`
	// Load is the number of cores from which they count as busy. Zero means 0.4.
	Load float64 `msgpack:"load,omitempty"`
	// Move is how long a task stays suspended before it starts anew on another node.
	// Zero means as long as it had run, and at least 30 s. Waiting has then cost as
	// much as moving will.
	Move time.Duration `msgpack:"move,omitempty"`
}
