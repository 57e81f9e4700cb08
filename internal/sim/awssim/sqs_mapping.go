package awssim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-lambda-go/events"
)

const (
	// pollTime bounds how long a visible message waits to be received.
	pollTime = 20 * time.Millisecond
	// longestThrottleWait bounds the wait before a throttled batch is tried again. AWS does not publish it.
	longestThrottleWait = 16 * time.Second
)

// queue is guarded by the Cloud's mutex. Each message in it counts as pending for Lambda.WaitIdle.
type queue struct {
	Queue
	c       *Cloud
	arn     string
	visible []*message
}

type message struct {
	Message
	depth         int // how many invocations led to it
	receives      int
	firstReceived time.Time
}

func (q *queue) add(m *message, delay time.Duration) {
	q.c.Lambda.pending++
	q.hide(m, delay)
}

// hide makes a message visible after a delay, unless it has expired by then. Each that becomes visible earns one poll.
func (q *queue) hide(m *message, delay time.Duration) {
	c := q.c
	started := c.spawn(func() {
		alive := c.sleep(c.ctx, min(delay, time.Until(m.Sent.Add(q.Retention)))) && time.Since(m.Sent) < q.Retention
		c.mu.Lock()
		if alive {
			q.visible = append(q.visible, m)
		} else {
			c.Lambda.done()
		}
		c.unlock()
		if alive {
			c.sleep(c.ctx, 1+c.upTo(Call{Time: time.Now(), Resource: m.ID}, "poll", pollTime))
			q.poll()
		}
	})
	if !started {
		c.Lambda.done()
	}
}

// poll takes one batch to the function. What is not deleted afterwards comes back when its visibility timeout ends.
func (q *queue) poll() {
	c := q.c
	c.mu.Lock()
	batch, e, allowed := q.receive()
	c.unlock()
	if len(batch) == 0 {
		return
	}
	back := time.Now().Add(q.VisibilityTimeout)
	var succeeded func(*message) bool
	if allowed {
		succeeded = q.invoke(e, batch, back)
	}
	c.mu.Lock()
	defer c.unlock()
	for _, m := range batch {
		if succeeded != nil && succeeded(m) && q.permits(e.function, "sqs:DeleteMessage") {
			c.Lambda.done()
		} else {
			q.hide(m, time.Until(back))
		}
	}
}

// permits reports whether the function's role, which the mapping uses, allows an action on the queue.
func (q *queue) permits(f *function, action string) bool {
	return q.c.permits(&process{function: f}, need{action: action, resource: q.arn, keys: q.c.globalKeys(q.c.Region)})
}

func (q *queue) receive() (batch []*message, e event, allowed bool) {
	slices.SortStableFunc(q.visible, func(a, b *message) int { return cmp.Compare(a.ID, b.ID) })
	n := min(q.BatchSize, len(q.visible))
	batch, q.visible = slices.Clone(q.visible[:n]), q.visible[n:]
	f, err := q.c.Lambda.find(q.Function)
	if n == 0 || err != nil || !q.permits(f, "sqs:GetQueueAttributes") || !q.permits(f, "sqs:ReceiveMessage") {
		return batch, e, false
	}
	e = event{function: f, id: q.c.nextUUID(), queued: time.Now()}
	var payload events.SQSEvent
	for _, m := range batch {
		m.receives, m.firstReceived, e.depth = m.receives+1, cmp.Or(m.firstReceived, e.queued), max(e.depth, m.depth)
		payload.Records = append(payload.Records, events.SQSMessage{
			MessageId: m.ID, ReceiptHandle: e.id + m.ID, Body: m.Body, Md5OfBody: checksum(m.Body),
			EventSource: "aws:sqs", EventSourceARN: q.arn, AWSRegion: q.c.Region, MessageAttributes: map[string]events.SQSMessageAttribute{},
			Attributes: map[string]string{
				"ApproximateReceiveCount": strconv.Itoa(m.receives), "SenderId": m.Caller,
				"SentTimestamp": fmt.Sprint(m.Sent.UnixMilli()), "ApproximateFirstReceiveTimestamp": fmt.Sprint(m.firstReceived.UnixMilli()),
			},
		})
	}
	e.payload, err = json.Marshal(payload)
	return batch, e, err == nil
}

// invoke runs the function synchronously. It returns which messages are done with, or nil if none is.
func (q *queue) invoke(e event, batch []*message, back time.Time) func(*message) bool {
	c, l := q.c, q.c.Lambda
	c.mu.Lock()
	cutOff, once := e.function.cutsOff(e.depth), c.behaviour.ThrottledBatchesWait
	if cutOff {
		l.drop(e, "RecursiveInvocationException")
	}
	c.unlock()
	if cutOff {
		return func(*message) bool { return true } // AWS would refuse it again and again until it expired.
	}
	for wait := time.Second; !l.reserve(e.function); wait = min(2*wait, longestThrottleWait) {
		delay := wait/2 + c.upTo(Call{Time: time.Now(), Resource: e.id}, "throttled", wait/2)
		if once || delay >= time.Until(back) || !c.sleep(c.ctx, delay) {
			return nil
		}
	}
	reply, err := l.run(e, e.function.Name+"/"+e.id+"#1")
	var report events.SQSEventResponse
	if err != nil || len(reply) > 0 && json.Unmarshal(reply, &report) != nil {
		return nil
	}
	failed := map[string]bool{}
	for _, failure := range report.BatchItemFailures {
		if !slices.ContainsFunc(batch, func(m *message) bool { return m.ID == failure.ItemIdentifier }) {
			return nil // A report that names no message of the batch fails all of it.
		}
		failed[failure.ItemIdentifier] = true
	}
	return func(m *message) bool { return !failed[m.ID] }
}
