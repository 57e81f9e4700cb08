package awssim

import (
	"cmp"
	"crypto/md5" //nolint:gosec // SQS's protocol has this checksum.
	"fmt"
	"path"
	"slices"
	"time"
)

// Queue is a standard SQS queue with an event source mapping that has no
// batching window and takes reports of partial failure.
type Queue struct {
	Name              string
	Function          string        // what the mapping invokes
	BatchSize         int           // default 10
	VisibilityTimeout time.Duration // default 30 s
	Retention         time.Duration // default 4 days
}

// Message is one that SendMessage accepted.
type Message struct {
	ID, Body, Caller string
	Sent             time.Time
	Delay            time.Duration
	Lost             bool
}

// SQS holds the account's queues.
type SQS struct {
	c      *Cloud
	queues map[string]*queue // by URL
	sent   []Message
}

const (
	maxDelaySeconds = 900
	maxMessageBytes = 1 << 20
)

func init() {
	handle("sqs", "SendMessage", func(c *Cloud, req *request) (object, error) { return c.SQS.send(req) })
}

// CreateQueue adds a queue and returns its URL.
func (s *SQS) CreateQueue(q Queue) string {
	s.c.mu.Lock()
	defer s.c.unlock()
	q.BatchSize, q.VisibilityTimeout, q.Retention = cmp.Or(q.BatchSize, 10), cmp.Or(q.VisibilityTimeout, 30*time.Second), cmp.Or(q.Retention, 4*24*time.Hour)
	url := fmt.Sprintf("https://sqs.%s.%s/%s/%s", s.c.Region, s.c.domain(), s.c.Account, q.Name)
	s.queues[url] = &queue{Queue: q, c: s.c, arn: s.arn(url)}
	return url
}

// DeleteQueue makes later sends fail. Messages that were already sent are still delivered.
func (s *SQS) DeleteQueue(url string) {
	s.c.mu.Lock()
	defer s.c.unlock()
	delete(s.queues, url)
}

// Messages returns every message that was accepted, in order.
func (s *SQS) Messages() []Message {
	s.c.mu.Lock()
	defer s.c.unlock()
	return slices.Clone(s.sent)
}

func (s *SQS) arn(url string) string {
	return "arn:" + s.c.Partition + ":sqs:" + s.c.Region + ":" + path.Base(path.Dir(url)) + ":" + path.Base(url)
}

func checksum(body string) string { return fmt.Sprintf("%x", md5.Sum([]byte(body))) } //nolint:gosec // SQS's protocol has this checksum.

func (s *SQS) send(req *request) (object, error) {
	c, b, q, body := s.c, &s.c.behaviour, s.queues[text(req.fields, "QueueUrl")], text(req.fields, "MessageBody")
	seconds, _ := req.fields["DelaySeconds"].(float64)
	switch {
	case q == nil || cmp.Or(req.region, c.Region) != c.Region:
		return nil, fail("QueueDoesNotExist", "The specified queue does not exist.")
	case body == "":
		return nil, fail("MissingParameter", "The request must contain the parameter MessageBody.")
	case len(body) > maxMessageBytes:
		return nil, fail("InvalidParameterValue", "One or more parameters are invalid. Reason: Message must be shorter than %d bytes.", maxMessageBytes)
	case seconds < 0 || seconds > maxDelaySeconds:
		return nil, fail("InvalidParameterValue", "Value %v for parameter DelaySeconds is invalid. Reason: DelaySeconds must be >= 0 and <= %d.", seconds, maxDelaySeconds)
	}
	m := Message{c.nextUUID(), body, req.Caller, time.Now(), time.Duration(seconds) * time.Second, c.Chance(req.Call, "lost", b.LostMessages)}
	s.sent = append(s.sent, m)
	if !m.Lost {
		delay := m.Delay + c.upTo(req.Call, "late", b.MessageDelay)
		q.add(&message{Message: m, depth: req.from.depth}, delay)
		if c.Chance(req.Call, "repeat", b.RepeatedMessages) {
			q.add(&message{Message: m, depth: req.from.depth}, delay+1+c.upTo(req.Call, "again", b.DuplicateDelay+time.Millisecond))
		}
	}
	return object{"MessageId": m.ID, "MD5OfMessageBody": checksum(body)}, nil
}
