package connections

import (
	"context"
	"fmt"
	"net/http"
)

const handoffPath = "/connect/"

// handoff returns a link to a page on which a person enters the key.
func (c *Connection) handoff(ctx context.Context) (string, error) {
	if c.config.Type != APIKey {
		return "", fmt.Errorf("the connection %s signs in with OAuth, and takes no key; use %s", c.Name(), oauthTool)
	}
	if err := c.checkStorable(ctx); err != nil {
		return "", err
	}
	base, token, err := c.set.pages.issue(&link{connection: c})
	return base + handoffPath + token, err
}

func (s *pageServer) showForm(w http.ResponseWriter, r *http.Request) {
	if l := s.find(r.PathValue("token"), false); l != nil {
		render(w, http.StatusOK, l.connection.formPage(""))
	} else {
		render(w, http.StatusGone, expiredPage())
	}
}

// submitForm stores the key of a form. The link still works afterwards unless that succeeds.
func (s *pageServer) submitForm(w http.ResponseWriter, r *http.Request) {
	token := r.PathValue("token")
	l := s.find(token, false)
	if l == nil {
		render(w, http.StatusGone, expiredPage())
		return
	}
	c := l.connection
	key, err := c.readKey(w, r)
	if err != nil {
		render(w, http.StatusBadRequest, c.formPage("The key "+err.Error()+"."))
		return
	}
	if s.take(token, false) == nil {
		render(w, http.StatusGone, expiredPage())
		return
	}
	entered := c.newCredential(key)
	err = c.storeCredential(context.WithoutCancel(r.Context()), entered, !c.Confirms())
	s.release(l, err == nil)
	if err != nil {
		render(w, http.StatusInternalServerError, c.formPage("Nothing was saved. "+sentence(err)))
		return
	}
	render(w, http.StatusOK, c.savedPage(entered, false))
}

func (c *Connection) readKey(w http.ResponseWriter, r *http.Request) (string, error) {
	r.Body = http.MaxBytesReader(w, r.Body, 4*MaxKeyBytes)
	if r.ParseForm() != nil { // Its error is dropped, since it quotes the form.
		return "", fmt.Errorf("is longer than %d KiB, or did not arrive whole", MaxKeyBytes>>10)
	}
	return c.cleanKey(r.PostForm.Get("key"))
}
