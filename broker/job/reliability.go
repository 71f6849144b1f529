package job

// Reliability is a success rate in percent.
type Reliability int

// Level names the rate on the five-level scale.
func (r Reliability) Level() string {
	switch {
	case r >= 90:
		return "high"
	case r >= 80:
		return "good"
	case r >= 70:
		return "medium"
	case r >= 60:
		return "low"
	}
	return "poor"
}
