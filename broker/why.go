package broker

import "net/http"

func (b *Broker) suspend(r *http.Request) (*reply, error) { return noRoute(r) }

func (b *Broker) resume(r *http.Request) (*reply, error) { return noRoute(r) }

func (b *Broker) whyJob(r *http.Request) (*reply, error) { return noRoute(r) }

func (b *Broker) whyTask(r *http.Request) (*reply, error) { return noRoute(r) }

func (b *Broker) round(r *http.Request) (*reply, error) { return noRoute(r) }
