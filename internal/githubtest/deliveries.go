package githubtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"time"
)

const deliveryRetention = 3 * 24 * time.Hour

func (c *call) getHookConfig() (any, error) {
	h := &c.app.hook
	config := obj{"url": h.url, "content_type": h.contentType, "insecure_ssl": "0"}
	if h.secret != "" {
		config["secret"] = "********"
	}
	if h.url == "" {
		delete(config, "url")
	}
	return config, nil
}

func (c *call) updateHookConfig() (any, error) {
	var in struct {
		URL         string
		Secret      *string
		ContentType string `json:"content_type"`
	}
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	if err := c.s.checkHookURL(in.URL); in.URL != "" && err != nil {
		return nil, invalid("Hook", "url", "%v", err)
	}
	h := &c.app.hook
	h.url, h.contentType = cmp.Or(in.URL, h.url), cmp.Or(in.ContentType, h.contentType)
	h.secret = *cmp.Or(in.Secret, &h.secret)
	return c.getHookConfig()
}

// logged returns the part of the log that GitHub still keeps.
func (a *App) logged() []*Delivery {
	oldest := a.s.now().Add(-deliveryRetention)
	if i := slices.IndexFunc(a.hook.log, func(d *Delivery) bool { return d.At.After(oldest) }); i >= 0 {
		return a.hook.log[i:]
	}
	return nil
}

func searchLog(log []*Delivery, id int64) (index int, found bool) {
	return slices.BinarySearchFunc(log, id, func(d *Delivery, id int64) int { return cmp.Compare(d.ID, id) })
}

// listDeliveries goes from the newest back. The cursor is the id of the last one listed.
func (c *call) listDeliveries() (any, error) {
	log := c.app.logged()
	if status := c.query.Get("status"); status != "" {
		log = filter(log, func(d *Delivery) bool { return (d.Status == "OK") == (status == "success") })
	}
	if cursor, err := strconv.ParseInt(c.query.Get("cursor"), 10, 64); err == nil {
		end, _ := searchLog(log, cursor)
		log = log[:end]
	}
	if start := len(log) - c.pageSize(); start > 0 {
		log = log[start:]
		c.link("next", "cursor", log[0].ID)
	}
	return each(reversed(log), (*Delivery).json), nil
}

func (c *call) delivery() (*Delivery, error) {
	log := c.app.logged()
	if i, found := searchLog(log, c.id("delivery_id")); found {
		return log[i], nil
	}
	return nil, errNotFound
}

func (c *call) getDelivery() (any, error) {
	d, err := c.delivery()
	if err != nil {
		return nil, err
	}
	headers := obj{}
	for name := range d.Header {
		headers[name] = d.Header.Get(name)
	}
	// GitHub gives the payload as parsed, not the bytes that it signed.
	// So that a signature over it fails here too, one letter is spelt as an escape.
	payload := json.RawMessage(bytes.Replace(d.Payload, []byte(`"sender":`), []byte(`"\u0073ender":`), 1))
	return d.json().with(obj{
		"url":      c.app.hook.url,
		"request":  obj{"headers": headers, "payload": payload},
		"response": obj{"headers": obj{}, "payload": ""},
	}), nil
}

func (c *call) redeliver() (any, error) {
	d, err := c.delivery()
	if err != nil {
		return nil, err
	}
	c.app.redeliver(*d)
	return obj{}, nil
}

func (d *Delivery) json() obj {
	return obj{
		"id": d.ID, "guid": d.GUID, "delivered_at": stamp(d.At), "redelivery": d.Redelivery,
		"duration": d.Duration.Seconds(), "status": d.Status, "status_code": d.StatusCode,
		"event": d.Event, "action": orNull(d.Action),
		"installation_id": orNull(d.Installation), "repository_id": orNull(d.Repo),
	}
}
