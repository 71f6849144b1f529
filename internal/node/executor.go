package node

import "github.com/sinope-grid/sinope/exec"

// preparePool reads the back end, before the node's size is settled.
func (n *Node) preparePool() error { return nil }

func (n *Node) startExecutor() error {
	if !n.cfg.Roles.Executor {
		return nil
	}
	executor, err := exec.Start(exec.Config{
		Dir: n.cfg.Dir, CPUs: n.cfg.CPUs, Mem: n.cfg.Mem, Supervisor: n.supervisor, Keeper: n.keeper, Rows: n.rows, Clock: &n.clock, Log: n.cfg.Log,
		GPUs: n.cfg.GPUs, Nice: n.cfg.Nice, Yield: n.cfg.Yield, Buffer: n.cfg.Buffer,
	})
	if err != nil {
		return err
	}
	n.closers = append(n.closers, func() error { executor.Close(); return nil })
	n.executor, n.link.Worker = executor, executor
	executor.Register(n.peers)
	return nil
}
