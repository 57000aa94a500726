package store

import (
	"encoding/json"
	"fmt"
	"reflect"

	"drover/engine"
)

// codec stores the values of an interface as JSON under their type's name.
type codec[T any] map[string]reflect.Type

var (
	events  = newCodec(engine.Events())
	effects = newCodec(engine.Effects())
)

func newCodec[T any](examples []T) codec[T] {
	c := codec[T]{}
	for _, v := range examples {
		c[engine.Kind(v)] = reflect.TypeOf(v)
	}
	return c
}

func (c codec[T]) encode(v T) (kind, body string, err error) {
	kind = engine.Kind(v)
	if c[kind] == nil {
		return "", "", fmt.Errorf("cannot store a %T", v)
	}
	data, err := json.Marshal(v)
	return kind, string(data), err
}

func (c codec[T]) decode(kind, body string) (v T, err error) {
	if c[kind] == nil {
		return v, fmt.Errorf("the store holds an unknown %q", kind)
	}
	target := reflect.New(c[kind])
	if err := json.Unmarshal([]byte(body), target.Interface()); err != nil {
		return v, fmt.Errorf("decode %s: %w", kind, err)
	}
	return target.Elem().Interface().(T), nil
}
