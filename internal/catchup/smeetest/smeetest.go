// Package smeetest is a stand-in for the smee service, with one channel. Like the
// real one it keeps nothing, and answers OK even when nobody listens.
package smeetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

// Server is the stand-in.
type Server struct {
	*httptest.Server
	// Channel is the URL that /new gives out.
	Channel string
	// Joined receives for each of the first few listeners.
	Joined chan struct{}

	mu        sync.Mutex
	listeners map[http.ResponseWriter]bool
}

// New starts a server that stops with the test.
func New(t testing.TB) *Server {
	s := &Server{Joined: make(chan struct{}, 8), listeners: map[http.ResponseWriter]bool{}}
	mux := http.NewServeMux()
	mux.Handle("GET /new", http.RedirectHandler("/channel", http.StatusTemporaryRedirect))
	mux.HandleFunc("GET /channel", s.listen)
	mux.HandleFunc("POST /channel", s.post)
	s.Server = httptest.NewServer(mux)
	s.Channel = s.URL + "/channel"
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

func (s *Server) listen(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Accept") != "text/event-stream" {
		return // the real one answers with a web page
	}
	s.mu.Lock()
	s.listeners[w] = true
	send(w, "event: ready\ndata: {}")
	s.mu.Unlock()
	select {
	case s.Joined <- struct{}{}:
	default:
	}
	<-r.Context().Done()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.listeners, w)
}

func (s *Server) post(w http.ResponseWriter, r *http.Request) {
	var body json.RawMessage
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	frame := map[string]any{"body": body}
	for name := range r.Header {
		frame[strings.ToLower(name)] = r.Header.Get(name)
	}
	data, _ := json.Marshal(frame) // it rewrites the body, which can break the signature
	s.mu.Lock()
	defer s.mu.Unlock()
	for listener := range s.listeners {
		send(listener, "data: "+string(data))
	}
}

func send(w http.ResponseWriter, event string) {
	fmt.Fprint(w, event, "\n\n")
	_ = http.NewResponseController(w).Flush() // a listener may have gone
}
