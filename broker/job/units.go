package job

import (
	"encoding/json"
	"fmt"
	"math"
	"time"
)

// Size is a number of bytes.
type Size int64

// Duration is a [time.Duration] that JSON holds as a number of seconds.
type Duration time.Duration

// Std returns d as the standard library's type.
func (d Duration) Std() time.Duration { return time.Duration(d) }

// MarshalJSON writes d in seconds.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(d.Std().Seconds()) }

// UnmarshalJSON reads a number of seconds.
func (d *Duration) UnmarshalJSON(data []byte) error {
	var seconds float64
	if err := json.Unmarshal(data, &seconds); err != nil {
		return err
	}
	nanos := math.Round(seconds * float64(time.Second))
	if math.Abs(nanos) >= math.MaxInt64 {
		return fmt.Errorf("%s seconds is too long a time", data)
	}
	*d = Duration(nanos)
	return nil
}

// Time is an instant, in microseconds since 1970, that JSON holds in RFC 3339.
// Zero means none, and is null in JSON.
type Time int64

// TimeOf converts from the standard library's type.
func TimeOf(t time.Time) Time {
	if t.IsZero() {
		return 0
	}
	return Time(t.UnixMicro())
}

// Std returns t as the standard library's type, in the local zone.
func (t Time) Std() time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.UnixMicro(int64(t))
}

// Add returns the instant d after t.
func (t Time) Add(d Duration) Time { return t + Time(d.Std().Microseconds()) }

// Sub returns the time from u to t.
func (t Time) Sub(u Time) Duration { return Duration(t-u) * Duration(time.Microsecond) }

// MarshalJSON writes t in RFC 3339, in UTC.
func (t Time) MarshalJSON() ([]byte, error) {
	if t == 0 {
		return []byte("null"), nil
	}
	return t.Std().UTC().MarshalJSON()
}

// UnmarshalJSON reads RFC 3339 or null.
func (t *Time) UnmarshalJSON(data []byte) error {
	var std time.Time
	err := std.UnmarshalJSON(data)
	*t = TimeOf(std)
	return err
}
