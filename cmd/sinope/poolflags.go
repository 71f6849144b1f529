package main

import (
	"github.com/spf13/pflag"

	"github.com/sinope-grid/sinope/internal/node"
)

func addPoolFlags(*pflag.FlagSet, *node.Config) {}
