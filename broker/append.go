package broker

import "net/http"

func (b *Broker) appendTasks(r *http.Request) (*reply, error) { return noRoute(r) }

func (b *Broker) closeJob(r *http.Request) (*reply, error) { return noRoute(r) }
