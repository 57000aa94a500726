package githubtest

import (
	"bytes"
	"crypto/rand"
	"net/http"
	"strings"

	"github.com/google/uuid"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/renderer/html"
)

const attachmentPath = "/user-attachments/assets/"

type attachment struct {
	repo      *Repo
	data      []byte
	signature string
}

// Attach uploads a file, and returns the address to put in an issue or comment.
// In a private repository only the signed address in body_html can be read.
func (r *Repo) Attach(data []byte) string {
	defer r.s.change()()
	path := attachmentPath + uuid.NewString()
	r.s.attachments[path] = attachment{r, bytes.Clone(data), rand.Text()}
	return r.s.URL + path
}

// serveAttachment takes the lock.
func (s *Server) serveAttachment(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	a, readable := s.attachments[r.URL.Path]
	readable = readable && (!a.repo.settings.Private || r.URL.Query().Get("jwt") == a.signature)
	s.mu.Unlock()
	if !readable {
		http.NotFound(w, r)
		return
	}
	reply{status: http.StatusOK, body: a.data}.send(w)
}

// withHTML adds body_html to an issue or a comment, if the call's media type asks for it.
func (c *call) withHTML(o obj) obj {
	body, ok := o["body"].(string)
	if accept := c.record.Header.Get("Accept"); !ok || !strings.Contains(accept, ".full") && !strings.Contains(accept, ".html") {
		return o
	}
	for path, a := range c.s.attachments {
		if a.repo == c.repo {
			body = strings.ReplaceAll(body, path, path+"?jwt="+a.signature)
		}
	}
	var rendered strings.Builder
	check(markdown.Convert([]byte(body), &rendered))
	return o.with(obj{"body_html": rendered.String()})
}

// markdown lets HTML through, since GitHub keeps img tags.
var markdown = goldmark.New(goldmark.WithRendererOptions(html.WithUnsafe()))
