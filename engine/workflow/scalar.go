package workflow

import (
	"fmt"
	"math"
	"strings"
	"time"

	"gopkg.in/yaml.v3"
)

// UnmarshalYAML reads a count and a unit. Each schema says which units it takes.
func (d *Duration) UnmarshalYAML(n *yaml.Node) error {
	value, scale := n.Value, time.Duration(1)
	if days, ok := strings.CutSuffix(value, "d"); ok {
		value, scale = days+"h", 24
	}
	parsed, err := time.ParseDuration(value)
	if err != nil || parsed > math.MaxInt64/scale {
		return &yaml.TypeError{Errors: []string{fmt.Sprintf("line %d: %q is too long or not a duration such as 90s, 30m or 2h", n.Line, n.Value)}}
	}
	*d = Duration(parsed * scale)
	return nil
}

// MarshalYAML writes what UnmarshalYAML reads.
func (d Duration) MarshalYAML() (any, error) { return d.String(), nil }

// String gives the duration in the largest unit that divides it.
func (d Duration) String() string {
	switch t := time.Duration(d); {
	case t%time.Second != 0:
		return fmt.Sprintf("%dms", t.Milliseconds())
	case t == 0 || t%time.Minute != 0:
		return fmt.Sprintf("%ds", t/time.Second)
	case t%time.Hour != 0:
		return fmt.Sprintf("%dm", t/time.Minute)
	default:
		return fmt.Sprintf("%dh", t/time.Hour)
	}
}

// UnmarshalYAML reads one name or a list.
func (names *Names) UnmarshalYAML(n *yaml.Node) error {
	if n.Kind == yaml.ScalarNode {
		*names = Names{n.Value}
		return nil
	}
	return n.Decode((*[]string)(names))
}

// UnmarshalYAML reads a criterion, or just its text.
func (c *Criterion) UnmarshalYAML(n *yaml.Node) error {
	if n.Kind == yaml.ScalarNode {
		c.Text = n.Value
		return nil
	}
	type fields Criterion
	return n.Decode((*fields)(c))
}

// Std returns the duration as the standard library's type.
func (d Duration) Std() time.Duration { return time.Duration(d) }
