package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"gopkg.in/yaml.v3"
)

// Schema is a JSON Schema, compiled on first use. Where a subschema has an
// errorMessage, that is what its failures say.
type Schema struct {
	load func() (source any, compiled *jsonschema.Schema)
}

// NewSchema takes a schema that is part of the program, so a broken one panics.
func NewSchema(data []byte) Schema {
	return Schema{sync.OnceValues(func() (any, *jsonschema.Schema) {
		const name = "embedded:schema"
		compiler := jsonschema.NewCompiler()
		source, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
		if err = errors.Join(err, compiler.AddResource(name, source)); err != nil {
			panic(err)
		}
		return source, compiler.MustCompile(name)
	})}
}

// Decode checks the document against the schema and stores it in out, whose
// other fields keep their values. It reports whether that worked.
func (d *Doc) Decode(schema Schema, out any) bool {
	if d.Failed() {
		return false
	}
	source, compiled := schema.load()
	if failure, ok := errors.AsType[*jsonschema.ValidationError](compiled.Validate(plain(d.root))); ok {
		d.explain(source, failure)
		return false
	}
	err := decodable(d.root).Decode(out)
	if list, ok := errors.AsType[*yaml.TypeError](err); ok {
		for _, message := range list.Errors {
			d.libraryError(Mismatch, message)
		}
	} else if err != nil {
		d.libraryError(Mismatch, err.Error())
	}
	return err == nil
}

// decodable returns a copy of n without the keys that have no value. The YAML
// library compares each key of a map with every other, so a large map becomes a
// merge of small ones.
func decodable(n *yaml.Node) *yaml.Node {
	const small = 2 * 64
	if n.Kind == yaml.ScalarNode {
		return n
	}
	out := &yaml.Node{Kind: n.Kind, Line: n.Line, Content: make([]*yaml.Node, 0, len(n.Content))}
	for i, child := range n.Content {
		// i|1 is the index of the value in a key's pair.
		if n.Kind != yaml.MappingNode || !blank(n.Content[i|1]) {
			out.Content = append(out.Content, decodable(child))
		}
	}
	if n.Kind == yaml.MappingNode && len(out.Content) > small {
		parts := &yaml.Node{Kind: yaml.SequenceNode}
		for part := range slices.Chunk(out.Content, small) {
			parts.Content = append(parts.Content, &yaml.Node{Kind: yaml.MappingNode, Content: part})
		}
		out.Content = []*yaml.Node{{Kind: yaml.ScalarNode, Tag: "!!merge", Value: "<<"}, parts}
	}
	return out
}

// octal matches numbers such as 010, which YAML reads as 8 and people as 10.
var octal = regexp.MustCompile(`^[-+]?0[0-9_]+$`)

// plain returns the node as a JSON value.
func plain(n *yaml.Node) any {
	switch n.ShortTag() {
	case "!!null":
		return nil
	case "!!bool", "!!int", "!!float":
		var v any
		err := n.Decode(&v)
		if f, _ := v.(float64); err == nil && !math.IsInf(f, 0) && !math.IsNaN(f) && !octal.MatchString(n.Value) {
			return v
		}
	}
	switch n.Kind {
	case yaml.MappingNode:
		object := make(map[string]any, len(n.Content)/2)
		for pair := range slices.Chunk(n.Content, 2) {
			if !blank(pair[1]) {
				object[pair[0].Value] = plain(pair[1])
			}
		}
		return object
	case yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i, item := range n.Content {
			list[i] = plain(item)
		}
		return list
	}
	return n.Value
}

var typeNames = map[string]string{
	"object": "a map of keys and values", "array": "a list, as in [a, b]", "string": "text",
	"integer": "a whole number, with no quotes or leading zero", "number": "a number, as in 2.5",
	"boolean": "true or false",
}

// explain reports the causes of a failure in the terms of someone writing YAML.
func (d *Doc) explain(source any, failure *jsonschema.ValidationError) {
	path := Path(failure.InstanceLocation)
	rule := subschema(source, failure.SchemaURL)
	custom, _ := rule["errorMessage"].(string)
	switch k := failure.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, cause := range failure.Causes {
			d.explain(source, cause)
		}
	case *kind.AdditionalProperties:
		properties, _ := rule["properties"].(map[string]any)
		known := slices.Sorted(maps.Keys(properties))
		for _, key := range k.Properties {
			d.report(Mismatch, path.At(key), "unknown key; %s", Choices(key, known))
		}
	case *kind.Required:
		d.report(Mismatch, path, "add the missing %s", strings.Join(k.Missing, " and "))
	case *kind.Enum:
		var options []string
		for _, option := range k.Want {
			if s, ok := option.(string); ok {
				options = append(options, s)
			}
		}
		d.report(Mismatch, path, "%q is not allowed; %s", d.Text(path), Choices(d.Text(path), options))
	case *kind.Type:
		switch {
		case custom != "":
			d.report(Mismatch, path, "%s", custom)
		case slices.Contains(k.Want, "string") && d.Text(path) != "":
			d.report(Mismatch, path, "must be text; put %s in quotes", d.Text(path))
		case slices.Contains(k.Want, "string") && k.Got == "object":
			d.report(Mismatch, path, "must be text; quote it if it has a colon")
		default:
			d.report(Mismatch, path, "must be %s", typeNames[k.Want[0]])
		}
	default:
		if custom == "" {
			custom = describe(k)
		}
		d.report(Mismatch, path, "%s", custom)
	}
}

func describe(failure jsonschema.ErrorKind) string {
	switch k := failure.(type) {
	case *kind.MinLength, *kind.MinItems, *kind.MinProperties:
		return "must not be empty"
	case *kind.MaxItems:
		return fmt.Sprintf("has %d items, and the limit is %d", k.Got, k.Want)
	case *kind.UniqueItems:
		return "lists the same value twice; remove one"
	case *kind.Minimum:
		return "must be at least " + k.Want.RatString()
	case *kind.Maximum:
		return "must be at most " + k.Want.RatString()
	}
	return failure.LocalizedString(message.NewPrinter(language.English))
}

// subschema returns the part of a schema's source that a URL's fragment points to.
func subschema(source any, url string) map[string]any {
	_, pointer, _ := strings.Cut(url, "#/")
	rule, _ := source.(map[string]any)
	for step := range strings.FieldsFuncSeq(pointer, func(r rune) bool { return r == '/' }) {
		rule, _ = rule[step].(map[string]any)
	}
	return rule
}
