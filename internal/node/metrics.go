package node

func (n *Node) serveMetrics() error { return nil }
