package githubtest

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
)

// obj is a JSON object. It is encoded after the lock is released, so it must
// not share anything that changes.
type obj map[string]any

// with adds more's fields to o, and returns o.
func (o obj) with(more obj) obj {
	maps.Copy(o, more)
	return o
}

// withURLs adds NAME_url for each path below base. A path is NAME or NAME=PATH.
func (o obj) withURLs(base string, paths ...string) obj {
	for _, entry := range paths {
		name, path, ok := strings.Cut(entry, "=")
		if !ok {
			path = name
		}
		o[name+"_url"] = base + "/" + path
	}
	return o
}

// each maps items, and never returns nil, which would be encoded as null.
func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func find[T any](items []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i]
	}
	return nil
}

func without[T comparable](items []T, item T) []T {
	return filter(items, func(other T) bool { return other != item })
}

func reversed[T any](items []T) []T {
	items = slices.Clone(items)
	slices.Reverse(items)
	return items
}

func copies[T any](items []*T) []T { return each(items, func(item *T) T { return *item }) }

func same[T any](value T) T { return value }

// orNull is null for a zero value.
func orNull[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

// stamp has whole seconds only, as GitHub's times do.
func stamp(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UTC().Format(time.RFC3339)
}

func nodeID(kind string, id any) string { return fmt.Sprint(kind, "_", id) }

func hrefs(links map[string]string) obj {
	o := obj{}
	for name, link := range links {
		o[name] = obj{"href": link}
	}
	return o
}

func userID(login string) int64 { return int64(crc32.ChecksumIEEE([]byte(strings.ToLower(login)))) }

func (s *Server) accountType(login string) string {
	switch {
	case strings.HasSuffix(login, "[bot]"):
		return "Bot"
	case s.orgs[login]:
		return "Organization"
	}
	return "User"
}

// user is an account's JSON, which is null for no login.
func (s *Server) user(login string) json.RawMessage {
	if login != "" && s.users[login] == nil {
		s.users[login] = must(json.Marshal(s.userFields(login)))
	}
	return s.users[login]
}

func (s *Server) userFields(login string) obj {
	name := url.PathEscape(login)
	api := s.APIURL + "/users/" + name
	return obj{
		"login": login, "id": userID(login), "node_id": nodeID("U", userID(login)), "type": s.accountType(login),
		"url": api, "html_url": s.URL + "/" + name, "avatar_url": s.URL + "/avatars/" + name,
		"gravatar_id": "", "site_admin": false, "user_view_type": "public",
	}.withURLs(api, "events", "followers", "following", "gists", "organizations=orgs",
		"received_events", "repos", "starred", "subscriptions")
}

func (c *call) getUser() (any, error) {
	return c.s.userFields(c.param("username")).with(obj{
		"name": nil, "company": nil, "blog": "", "location": nil, "email": nil, "hireable": nil, "bio": nil,
		"public_repos": 0, "public_gists": 0, "followers": 0, "following": 0,
		"created_at": stamp(c.app.created), "updated_at": stamp(c.app.created),
	}), nil
}
