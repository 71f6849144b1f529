package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/sinope-grid/sinope/internal/api"
)

// Grid describes the grid as a whole.
func (c *Client) Grid(ctx context.Context) (Grid, error) { return ask[Grid](ctx, c, get("/v1/grid")) }

func nodePath(name string) string { return "/v1/nodes/" + url.PathEscape(name) }

// Drain has a node, given by name or ID, hand over its queue and its blobs and
// take no more. It does not wait: that is done when the node's Running, Queued
// and Unmoved are 0.
func (c *Client) Drain(ctx context.Context, node string) (Node, error) {
	return post[Node](ctx, c, nodePath(node)+"/drain", struct{}{})
}

// Undrain has a node take work again.
func (c *Client) Undrain(ctx context.Context, node string) (Node, error) {
	return post[Node](ctx, c, nodePath(node)+"/undrain", struct{}{})
}

// Remove drains a node and then expels it for good. It does not wait: that is
// done when Nodes no longer lists it.
func (c *Client) Remove(ctx context.Context, node string) (Node, error) {
	return ask[Node](ctx, c, request{method: http.MethodDelete, path: nodePath(node)})
}

// RotateToken replaces the grid's tokens, and returns the new full one. The old
// ones, this client's among them, are refused from then on. Nodes stay members.
func (c *Client) RotateToken(ctx context.Context) (string, error) {
	rotated, err := post[api.Rotated](ctx, c, "/v1/token", struct{}{})
	return rotated.Token, err
}
