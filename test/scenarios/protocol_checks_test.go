package scenarios

import (
	"cmp"
	"encoding/json"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/lockddb"
)

// takeover is the longest that a dead holder may block others.
const takeover = 20 * time.Second

func (s *story) checkLocks() {
	s.t.Helper()
	held := s.heldLocks()
	if held != nil && s.excused.abandonedLease {
		time.Sleep(takeover)
		held = s.heldLocks()
	}
	if held != nil {
		s.errorf("a lock is still held by %v", held)
	}
}

func (s *story) heldLocks() (holders []string) {
	locker, err := lockddb.New(s.Cloud.DynamoDB.Client(), lockddb.Config{Table: world.Table})
	s.must(err)
	for _, item := range s.Cloud.DynamoDB.Items(world.Table) {
		if holder, held := locker.Holder(item); held {
			holders = append(holders, holder.Name)
		}
	}
	return holders
}

func (s *story) checkAnswers() {
	s.t.Helper()
	exchanges := s.Engine.Exchanges()
	for i, x := range exchanges {
		answers := x.Answers()
		if i >= s.checked && !s.excused.unheard {
			if len(answers) == 0 {
				s.errorf("%s has no answer", title(x))
			} else if took := answers[0].Time.Sub(x.Sent); took >= serviceTimeout(x) {
				s.errorf("%s was answered after %s, past its ServiceTimeout", title(x), took)
			}
		}
		for _, answer := range answers {
			if fault := misfit(x, answer, answers[0]); fault != "" {
				s.errorf("an answer to %s does not fit: %s", title(x), fault)
			}
		}
	}
	s.checked = len(exchanges)
	for _, put := range s.Cloud.Bucket.Answers("") {
		if len(put.Body) > 4096 {
			s.errorf("an answer does not fit: it has %d bytes", len(put.Body))
		}
	}
}

func serviceTimeout(x *stacksim.Exchange) time.Duration {
	inProperties, _ := x.ResourceProperties["ServiceTimeout"].(string)
	seconds, _ := strconv.Atoi(cmp.Or(x.ServiceTimeout, inProperties, "3600"))
	return time.Duration(seconds) * time.Second
}

func misfit(x *stacksim.Exchange, answer, first stacksim.Answer) string {
	failed := answer.Status == "FAILED"
	switch {
	case answer.Invalid != "":
		return answer.Invalid
	case failed && answer.Reason == "":
		return "FAILED without a reason"
	case answer.PhysicalID != first.PhysicalID:
		return "the id is " + answer.PhysicalID + ", and was " + first.PhysicalID + " the first time"
	case answer.PhysicalID != x.PhysicalID && (x.RequestType == stacksim.Delete || x.RequestType == stacksim.Update && failed):
		return "the id is " + answer.PhysicalID + ", and must stay " + x.PhysicalID
	}
	return ""
}

// checkSecrets looks for the parts of each ResponseURL that encoding leaves alone.
func (s *story) checkSecrets() {
	s.t.Helper()
	items, err := json.Marshal(s.Cloud.DynamoDB.Items(world.Table))
	s.must(err)
	places := map[string]string{"the log": s.Logs(), "the table": string(items)}
	for _, x := range s.Engine.Exchanges() {
		parsed, err := url.Parse(x.ResponseURL)
		s.must(err)
		query := parsed.Query()
		for _, secret := range []string{parsed.EscapedPath(), parsed.Path, query.Get("X-Amz-Signature"), strings.TrimRight(query.Get("Signature"), "+=")} {
			for place, text := range places {
				if len(secret) > 1 && strings.Contains(text, secret) {
					s.errorf("the ResponseURL of %s is in %s", title(x), place)
				}
			}
		}
	}
	if refused := s.Cloud.Refused(); refused != nil {
		s.errorf("requests went to another host: %v", refused)
	}
}
