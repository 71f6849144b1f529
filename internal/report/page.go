// Package report turns jobs, plans and simulations into charts, and charts into
// pages that need no other file.
package report
