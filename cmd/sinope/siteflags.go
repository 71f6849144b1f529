package main

import (
	"github.com/spf13/pflag"

	"github.com/sinope-grid/sinope/internal/node"
)

func addSiteFlags(*pflag.FlagSet, *node.Config) {}
