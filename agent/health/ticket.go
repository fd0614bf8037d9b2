package health

import (
	"crypto/tls"
	"encoding/json"
	"os"

	"ocf-k8s/agent/runfile"
)

// ticketCache lets one process resume the TLS session of the last, which spares both ends a
// signature. A ticket is as good as the client's key to that server, so only root can read it.
// Any failure here merely costs a full handshake.
type ticketCache struct {
	path string
	// owner stands for the server and the content of the credentials, so a rotation takes effect at once.
	owner string
}

type savedTicket struct {
	Owner         string
	Ticket, State []byte
}

func (c *ticketCache) Get(string) (*tls.ClientSessionState, bool) {
	var saved savedTicket
	if text, err := os.ReadFile(c.path); err != nil || json.Unmarshal(text, &saved) != nil || saved.Owner != c.owner {
		return nil, false
	}
	state, err := tls.ParseSessionState(saved.State)
	if err != nil {
		return nil, false
	}
	session, err := tls.NewResumptionState(saved.Ticket, state)
	return session, err == nil
}

func (c *ticketCache) Put(_ string, session *tls.ClientSessionState) {
	ticket, state, err := session.ResumptionState()
	if state == nil || err != nil {
		_ = runfile.Remove(c.path)
		return
	}
	saved := savedTicket{Owner: c.owner, Ticket: ticket}
	if saved.State, err = state.Bytes(); err != nil {
		return
	}
	if text, err := json.Marshal(saved); err == nil {
		_ = runfile.Secret(c.path, text)
	}
}
