package broker

import "net/http"

func (b *Broker) timeline(r *http.Request) (*reply, error) { return noRoute(r) }
