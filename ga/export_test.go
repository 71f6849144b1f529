package ga

func (c *Config) KeepMutationSteady() { c.steadyMutation = true }

func (c *Config) SkipLocalSearch() { c.noLocalSearch = true }
