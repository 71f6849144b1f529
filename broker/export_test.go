package broker

// Patterns lists the routes that a broker serves.
func Patterns() (patterns []string) {
	for _, r := range new(Broker).routes() {
		patterns = append(patterns, r.pattern)
	}
	return patterns
}
