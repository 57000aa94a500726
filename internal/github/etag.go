package github

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const cacheBytes = 8 << 20

// etagCache makes reading what has not changed free of quota. Unlike an HTTP
// cache it asks GitHub every time, whatever the two clocks say about freshness.
type etagCache struct {
	limit int

	mu      sync.Mutex
	entries *simplelru.LRU[cacheKey, cacheEntry]
	size    int
}

type cacheKey struct {
	installation int64
	url, accept  string
}

type cacheEntry struct {
	etag, link string
	body       []byte
}

func (e cacheEntry) size() int {
	const overhead = 512 // the key and the bookkeeping
	return overhead + len(e.body)
}

// mayGainPage reports whether the entry is a list's last page, and full. Its
// ETag would stay the same when a further page appears.
func (e cacheEntry) mayGainPage() bool {
	var items []struct{}
	return nextPage(e.link) == "" && bytes.HasPrefix(e.body, []byte("[")) &&
		json.Unmarshal(e.body, &items) == nil && len(items) == pageSize
}

func newETagCache(limit int) *etagCache {
	c := &etagCache{limit: limit}
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ cacheKey, e cacheEntry) { c.size -= e.size() })
	return c
}

func (c *etagCache) get(key cacheKey) (cacheEntry, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries.Get(key)
}

func (c *etagCache) put(key cacheKey, e cacheEntry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(key)
	c.entries.Add(key, e)
	for c.size += e.size(); c.size > c.limit; {
		c.entries.RemoveOldest()
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func (c *etagCache) transport(installation int64, next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		if req.Method != http.MethodGet {
			return next.RoundTrip(req)
		}
		key := cacheKey{installation, req.URL.String(), req.Header.Get("Accept")}
		entry, cached := c.get(key)
		if cached {
			req = req.Clone(req.Context())
			req.Header.Set("If-None-Match", entry.etag)
		}
		resp, err := next.RoundTrip(req)
		switch {
		case err != nil:
			return nil, err
		case resp.StatusCode == http.StatusNotModified && cached:
			resp.Body.Close()
			resp.StatusCode = http.StatusOK
			resp.Header.Set("Link", entry.link)
		case resp.StatusCode == http.StatusOK && resp.Header.Get("Etag") != "":
			defer resp.Body.Close()
			entry = cacheEntry{etag: resp.Header.Get("Etag"), link: resp.Header.Get("Link")}
			if entry.body, err = io.ReadAll(resp.Body); err != nil {
				return nil, err
			}
			if !entry.mayGainPage() {
				c.put(key, entry)
			}
		default:
			return resp, nil
		}
		resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(entry.body)), int64(len(entry.body))
		return resp, nil
	})
}
