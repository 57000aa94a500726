package githubtest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

// node is a GraphQL object. A field is a scalar, a node, a list of nodes or a resolver.
type node map[string]any

type resolver func(args obj) (any, error)

// lazy is a resolver that needs no arguments and cannot fail.
func lazy(value func() node) resolver {
	return func(obj) (any, error) { return value(), nil }
}

// execution is one GraphQL request being answered.
type execution struct {
	document  *ast.QueryDocument
	variables map[string]any
	errors    []obj
	invalid   bool // it asks for a field that is not there, and so gets no data
}

// graphQL answers 200 for errors too.
func (c *call) graphQL() (any, error) {
	var in struct {
		Query     string
		Variables map[string]any
	}
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	document, err := parser.ParseQuery(&ast.Source{Input: in.Query})
	if err != nil || len(document.Operations) != 1 {
		return obj{"errors": []obj{{"message": fmt.Sprint("Expected one operation: ", err)}}}, nil
	}
	operation, root := document.Operations[0], c.queryNode()
	if operation.Operation == ast.Mutation {
		root = c.mutationNode()
	}
	e, data := &execution{document: document, variables: in.Variables}, obj{}
	e.selectFields(root, operation.SelectionSet, data, nil)
	switch {
	case e.invalid:
		return obj{"errors": e.errors}, nil
	case e.errors != nil:
		return obj{"data": data, "errors": e.errors}, nil
	}
	return obj{"data": data}, nil
}

func (e *execution) selectFields(from node, selections ast.SelectionSet, into obj, path []string) {
	fragment := func(condition string, selections ast.SelectionSet) {
		if slices.Contains([]any{"", "Node", "Actor", from["__typename"]}, any(condition)) {
			e.selectFields(from, selections, into, path)
		}
	}
	for _, selection := range selections {
		switch s := selection.(type) {
		case *ast.InlineFragment:
			fragment(s.TypeCondition, s.SelectionSet)
		case *ast.FragmentSpread:
			if definition := e.document.Fragments.ForName(s.Name); definition != nil {
				fragment(definition.TypeCondition, definition.SelectionSet)
			}
		case *ast.Field:
			into[s.Alias] = e.field(from, s, append(slices.Clip(path), s.Alias))
		}
	}
}

func (e *execution) field(from node, field *ast.Field, path []string) any {
	value, ok := from[field.Name]
	if !ok {
		e.invalid = true
		e.errors = append(e.errors, obj{"message": fmt.Sprintf("The stand-in has no field '%s' on type '%v'", field.Name, from["__typename"])})
		return nil
	}
	if resolve, ok := value.(resolver); ok {
		args := obj{}
		for _, argument := range field.Arguments {
			args[argument.Name], _ = argument.Value.Value(e.variables) // the parser has checked the literals
		}
		var err error
		if value, err = resolve(args); err != nil {
			r := &refusal{}
			errors.As(err, &r)
			kind := map[int]string{http.StatusNotFound: "NOT_FOUND", http.StatusForbidden: "FORBIDDEN"}[r.status]
			e.errors = append(e.errors, obj{"type": cmp.Or(kind, "UNPROCESSABLE"), "path": path, "message": err.Error()})
			return nil
		}
	}
	object := func(n node) (selected obj) {
		if n != nil {
			selected = obj{}
			e.selectFields(n, field.SelectionSet, selected, path)
		}
		return selected
	}
	switch v := value.(type) {
	case node:
		return object(v)
	case []node:
		return each(v, object)
	}
	return value
}

// text returns an argument, or a field of the argument "input", as a string.
func (args obj) text(name string) string {
	if input, ok := args["input"].(map[string]any); ok {
		args = input
	}
	if args[name] == nil {
		return ""
	}
	return fmt.Sprint(args[name])
}

func (args obj) number(name string) int {
	n, _ := strconv.Atoi(args.text(name)) // zero if absent
	return n
}

// connection pages through nodes. A cursor is a count of nodes from the start.
func connection(list func(args obj) []node) resolver {
	return func(args obj) (any, error) {
		first, last := args.number("first"), args.number("last")
		if max(first, last) > 100 {
			return nil, errors.New("a connection gives at most 100 records")
		}
		nodes := list(args)
		end := min(cmp.Or(args.number("before"), len(nodes)+1)-1, len(nodes))
		start := min(args.number("after"), end)
		if first > 0 {
			end = min(end, start+first)
		}
		if last > 0 {
			start = max(start, end-last)
		}
		return node{
			"totalCount": len(nodes),
			"nodes": resolver(func(obj) (any, error) {
				if first <= 0 && last <= 0 {
					return nil, errors.New("you must provide a `first` or `last` value to properly paginate the connection")
				}
				return nodes[start:end], nil
			}),
			"pageInfo": node{
				"hasPreviousPage": start > 0, "hasNextPage": end < len(nodes),
				"startCursor": strconv.Itoa(start + 1), "endCursor": strconv.Itoa(end),
			},
		}, nil
	}
}
