// Package yamldoc reads YAML that people write. It checks a file against a JSON
// Schema, and reports each problem with its line and its likely fix.
package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// The limits on a file. Values and bytes are counted with aliases expanded.
const (
	MaxBytes  = 4 << 20
	MaxValues = 600_000
	MaxDepth  = 32
	MaxKeys   = 10_000 // in one map
	MaxItems  = 1000   // in one list
	maxKey    = 200
)

// Path names a value by the keys and list indexes that lead to it.
type Path []string

// At returns the path extended by keys and indexes.
func (p Path) At(steps ...any) Path {
	longer := append(make(Path, 0, len(p)+len(steps)), p...)
	for _, step := range steps {
		name, ok := step.(string)
		if !ok {
			name = fmt.Sprint(step)
		}
		longer = append(longer, name)
	}
	return longer
}

func (p Path) String() string { return strings.Join(p, ".") }

// Doc is a parsed file and the problems found in it.
type Doc struct {
	file     string
	root     *yaml.Node
	problems Problems
	count    [Warning + 1]int

	values, size int // spent so far in expanding aliases
	index        map[*yaml.Node]map[string]int
}

// Parse reads one YAML document and expands its aliases and merge keys. A key
// with nothing after it counts as absent. File is only for messages.
func Parse(file string, data []byte) *Doc {
	d := &Doc{file: file, root: &yaml.Node{Kind: yaml.MappingNode}, index: map[*yaml.Node]map[string]int{}}
	if len(data) > MaxBytes {
		d.add(Invalid, 0, fmt.Sprintf("the file is larger than %d MiB", MaxBytes>>20))
		return d
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for seen := false; !d.Failed(); {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return d
		case err != nil:
			d.libraryError(Syntax, err.Error())
			d.blamePasting(data)
		case blank(document.Content[0]):
		case seen:
			d.add(Syntax, document.Line, "a second document starts here; remove the ---")
		default:
			d.root, seen = d.expand(document.Content[0], 0), true
		}
	}
	return d
}

// blamePasting points at what copying from a web page leaves behind, which the
// library's message would not name.
func (d *Doc) blamePasting(data []byte) {
	for mark, advice := range map[string]string{
		"\u00a0":   "this line has a no-break space; type a plain one",
		"(?m)^```": "remove the Markdown fence around the YAML",
	} {
		if at := regexp.MustCompile(mark).FindIndex(data); at != nil {
			d.add(Syntax, bytes.Count(data[:at[0]], []byte("\n"))+1, advice)
		}
	}
}

var libraryMessage = regexp.MustCompile(`^(?:yaml: )?(?:line (\d+): )?(.*)`)

func (d *Doc) libraryError(kind Kind, message string) {
	parts := libraryMessage.FindStringSubmatch(message)
	line, _ := strconv.Atoi(parts[1])
	message = parts[2]
	switch {
	case strings.Contains(message, "cannot start any token"), strings.Contains(message, "tab character"):
		message += "; indent with spaces, and quote a value that starts with @, ` or %"
	case strings.Contains(message, "alphabetic or numeric"), strings.Contains(message, "unknown anchor"):
		message += "; quote a value that starts with * or &"
	case strings.Contains(message, "UTF-8"):
		message += "; save the file as UTF-8"
	case kind == Syntax:
		message += "; check the indentation, brackets and quotes at or after this line"
	}
	d.add(kind, line, message)
}

// expand returns a copy of n with no aliases or merge keys.
func (d *Doc) expand(n *yaml.Node, depth int) *yaml.Node {
	out := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value, Line: n.Line}
	d.values++
	d.size += len(n.Value)
	switch {
	case d.count[Invalid] > 0:
	case depth > MaxDepth:
		d.add(Invalid, n.Line, fmt.Sprintf("values are nested more than %d deep, or an alias contains itself", MaxDepth))
	case d.values > MaxValues || d.size > MaxBytes:
		d.add(Invalid, n.Line, fmt.Sprintf("with its aliases expanded, the file exceeds %d values or %d MiB", MaxValues, MaxBytes>>20))
	case n.Kind == yaml.MappingNode && len(n.Content)/2 > MaxKeys:
		d.add(Invalid, n.Line, fmt.Sprintf("this map has %d keys, and the limit is %d", len(n.Content)/2, MaxKeys))
	case n.Kind == yaml.SequenceNode && len(n.Content) > MaxItems:
		d.add(Invalid, n.Line, fmt.Sprintf("this list has %d items, and the limit is %d", len(n.Content), MaxItems))
	case n.Kind == yaml.AliasNode:
		return d.expand(n.Alias, depth+1)
	case n.Tag == "!" || !strings.HasPrefix(n.ShortTag(), "!!"):
		d.add(Syntax, n.Line, "quote a value that starts with !")
	case n.Kind == yaml.MappingNode:
		out.Content = d.expandPairs(n, depth+1)
	default:
		for _, item := range n.Content {
			out.Content = append(out.Content, d.expand(item, depth+1))
		}
	}
	return out
}

func (d *Doc) expandPairs(n *yaml.Node, depth int) []*yaml.Node {
	pairs := make([]*yaml.Node, 0, len(n.Content))
	var merged []*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := d.expand(pair[0], depth), d.expand(pair[1], depth)
		first, repeated := lines[key.Value]
		switch {
		case d.count[Invalid] > 0:
			return nil
		case key.Kind != yaml.ScalarNode || len(key.Value) > maxKey:
			d.add(Syntax, key.Line, fmt.Sprintf("a key must be text of at most %d bytes", maxKey))
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case repeated:
			d.add(Syntax, key.Line, fmt.Sprintf("%q is already set on line %d; remove one", key.Value, first))
		case blank(value) && n.Style&yaml.FlowStyle != 0:
			// In braces this is a slip, such as {cost: 1,5} or {dry_run:false}.
			d.add(Syntax, key.Line, fmt.Sprintf("%q has no value; write key: value, and quote text that has a comma", key.Value))
		default:
			lines[key.Value] = key.Line
			key.Tag, key.Style = "!!str", yaml.DoubleQuotedStyle
			pairs = append(pairs, key, value)
		}
	}
	for _, source := range merged {
		if source.Kind != yaml.MappingNode {
			d.add(Syntax, source.Line, "<< takes a map or a list of maps")
			continue
		}
		for pair := range slices.Chunk(source.Content, 2) {
			if _, set := lines[pair[0].Value]; !set {
				lines[pair[0].Value] = pair[0].Line
				pairs = append(pairs, pair...)
			}
		}
	}
	return pairs
}

func null(n *yaml.Node) bool  { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }
func blank(n *yaml.Node) bool { return null(n) && n.Value == "" }

// child returns the node that marks a step's line, and the step's value.
func (d *Doc) child(n *yaml.Node, step string) (mark, value *yaml.Node) {
	if n.Kind != yaml.MappingNode {
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(n.Content) {
			return n.Content[i], n.Content[i]
		}
		return nil, nil
	}
	index, ok := d.index[n]
	if !ok {
		index = make(map[string]int, len(n.Content)/2)
		for i := 0; i < len(n.Content); i += 2 {
			index[n.Content[i].Value] = i
		}
		d.index[n] = index
	}
	if i, ok := index[step]; ok {
		return n.Content[i], n.Content[i+1]
	}
	return nil, nil
}

// find returns the value at path, or nil, and the line of as much of path as exists.
func (d *Doc) find(path Path) (n *yaml.Node, line int) {
	n = d.root
	for _, step := range path {
		var mark *yaml.Node
		if mark, n = d.child(n, step); n == nil {
			return nil, line
		}
		if mark.Line > 0 {
			line = mark.Line
		}
	}
	return n, line
}

func (d *Doc) line(path Path) int {
	_, line := d.find(path)
	return line
}

// Text returns the scalar at path as it was written, or "".
func (d *Doc) Text(path Path) string {
	if n, _ := d.find(path); n != nil {
		return n.Value
	}
	return ""
}

// Keys returns the keys of the map at path, in the file's order.
func (d *Doc) Keys(path Path) []string {
	var keys []string
	if n, _ := d.find(path); n != nil && n.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(n.Content, 2) {
			if !blank(pair[1]) {
				keys = append(keys, pair[0].Value)
			}
		}
	}
	return keys
}

// Extend puts the document on top of base, which it uses up, and drops the top
// key that asked for that. Maps merge key by key, null removes a key, and any
// other value replaces the base's.
func (d *Doc) Extend(base *Doc, key string) {
	forgetLines(base.root)
	d.root = overlay(base.root, d.root)
	if i := keyIndex(d.root, key); i >= 0 {
		d.root.Content = slices.Delete(d.root.Content, i, i+2)
	}
	clear(d.index)
}

func overlay(base, top *yaml.Node) *yaml.Node {
	if base.Kind != yaml.MappingNode || top.Kind != yaml.MappingNode {
		return top
	}
	var added []*yaml.Node
	for pair := range slices.Chunk(top.Content, 2) {
		switch i := keyIndex(base, pair[0].Value); {
		case blank(pair[1]):
		case i < 0:
			added = append(added, pair...)
		case null(pair[1]):
			base.Content = slices.Delete(base.Content, i, i+2)
		default:
			base.Content[i], base.Content[i+1] = pair[0], overlay(base.Content[i+1], pair[1])
		}
	}
	base.Content = append(base.Content, added...)
	return base
}

func keyIndex(n *yaml.Node, key string) int {
	for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		if n.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func forgetLines(n *yaml.Node) {
	n.Line = 0
	for _, child := range n.Content {
		forgetLines(child)
	}
}
