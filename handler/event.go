package handler

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/core/timing"
	"github.com/policylatch/policylatch/internal/engine/lifecycle"
	"github.com/policylatch/policylatch/internal/spec/props"
)

const (
	// defaultTimeout is also the longest ServiceTimeout.
	defaultTimeout = timing.EventLifetime
	// urlLifetime is how long before its Expires a ResponseURL was signed.
	urlLifetime = 2 * time.Hour
	// continuationField is what we add to an event when we hand it over.
	continuationField = "PolicyLatchContinuation"

	// An event whose ids are longer than these is refused, so that its answer fits in maxAnswer.
	maxPhysicalID = 1024
	maxField      = 512
)

// event is a payload, read as far as it can be: whatever else is wrong with it,
// it may still have a URL to answer to.
type event struct {
	lifecycle.Event
	requestID   string
	responseURL string
	// hop counts the invocations that have handed it over.
	hop int

	// drift and reconcile say that it comes from a schedule, and is no event of CloudFormation's.
	drift, reconcile bool
	// parked are the queue's messages, if it comes from there.
	parked []events.SQSMessage
	// malformed is why it cannot be worked on.
	malformed string

	fields map[string]any
}

func parseEvent(payload []byte, now time.Time) *event {
	var fields map[string]any
	decoder := json.NewDecoder(bytes.NewReader(payload))
	decoder.UseNumber()
	_ = decoder.Decode(&fields) // What is not an object has no ResponseURL, and is ignored for that.

	e := &event{}
	if _, fromQueue := fields["Records"]; fromQueue {
		var batch events.SQSEvent
		_ = json.Unmarshal(payload, &batch) // What is no batch of messages has no ResponseURL either.
		e.parked = batch.Records
	}
	if original, ok := fields["requestPayload"].(map[string]any); ok {
		e.Abandon = fmt.Sprintf("Lambda gave up on the policylatch function (%s). See its log, and deploy again.",
			props.Quote(text(object(fields, "requestContext"), "condition")))
		fields = original
	}
	e.drift, e.reconcile = fields["policylatch"] == "drift", fields["policylatch"] == "reconcile"
	e.fields, e.ResourceProperties = fields, object(fields, "ResourceProperties")
	e.requestID, e.responseURL, e.ResourceType = text(fields, "RequestId"), text(fields, "ResponseURL"), text(fields, "ResourceType")
	e.Event.Event = owner.Event{
		Kind:       owner.Kind(text(fields, "RequestType")),
		Owner:      attach.Owner{StackID: text(fields, "StackId"), LogicalID: text(fields, "LogicalResourceId")},
		Received:   now,
		Properties: owner.PropertyDigests(e.ResourceProperties, fields["ServiceTimeout"]),
	}
	if e.Kind != owner.Create {
		e.PhysicalID = text(fields, "PhysicalResourceId")
	}
	e.Triggered = e.Kind == owner.Update && owner.Digest(e.ResourceProperties["Trigger"]) != owner.Digest(object(fields, "OldResourceProperties")["Trigger"])
	e.Key = owner.Digest([]string{e.requestID, e.responseURL, string(e.Kind), e.Owner.StackID, e.Owner.LogicalID, e.PhysicalID})

	continuation := object(fields, continuationField)
	e.hop, _ = strconv.Atoi(text(continuation, "Hop"))
	e.Throttles, _ = strconv.Atoi(text(continuation, "Throttles"))
	e.Resumed, e.HandedOver, e.MayPark = continuation != nil, e.hop > 0, continuation["Holds"] != true
	if received, err := time.Parse(time.RFC3339Nano, text(continuation, "Received")); err == nil && received.Before(now) {
		e.Received = received
	}
	e.Sent, e.Timeout, e.malformed = signingTime(e.responseURL, e.Received), serviceTimeout(e.ResourceProperties, fields), e.fault()
	return e
}

func (e *event) fault() string {
	const fix = " Send the event as CloudFormation would."
	if e.Kind != owner.Create && e.Kind != owner.Update && e.Kind != owner.Delete {
		return "RequestType " + props.Quote(string(e.Kind)) + " is not Create, Update or Delete." + fix
	}
	for _, field := range [][2]string{{"RequestId", e.requestID}, {"StackId", e.Owner.StackID}, {"LogicalResourceId", e.Owner.LogicalID}} {
		if field[1] == "" || len(field[1]) > maxField {
			return field[0] + " is missing or too long." + fix
		}
	}
	if e.Kind != owner.Create && (e.PhysicalID == "" || len(e.PhysicalID) > maxPhysicalID) {
		return "PhysicalResourceId is missing or too long." + fix
	}
	return ""
}

// expires is when CloudFormation stops waiting, at the latest.
func (e *event) expires() time.Time { return e.Received.Add(e.Timeout) }

// last reports whether the event must not be handed over again.
func (e *event) last() bool { return e.Abandon != "" || e.hop >= lastHop }

// continued is the payload for the next invocation.
func (e *event) continued(hop int) ([]byte, error) {
	fields := maps.Clone(e.fields)
	fields[continuationField] = map[string]any{
		"Hop": hop, "Received": e.Received.Format(time.RFC3339Nano), "Throttles": e.Throttles, "Holds": !e.MayPark,
	}
	return json.Marshal(fields)
}

// signingTime is when CloudFormation signed the URL, or else the time of arrival.
func signingTime(responseURL string, arrived time.Time) time.Time {
	_, rawQuery, _ := strings.Cut(responseURL, "?")
	query, _ := url.ParseQuery(rawQuery) // It returns the pairs that it could read.
	if signed, err := time.Parse("20060102T150405Z", query.Get("X-Amz-Date")); err == nil {
		return signed
	}
	if expires, err := strconv.ParseUint(query.Get("Expires"), 10, 33); err == nil {
		return time.Unix(int64(expires), 0).UTC().Add(-urlLifetime)
	}
	return arrived
}

// serviceTimeout is the shortest valid one, since it may stand in either place.
func serviceTimeout(places ...map[string]any) time.Duration {
	timeout := defaultTimeout
	for _, place := range places {
		if seconds, err := strconv.ParseInt(strings.TrimSpace(text(place, "ServiceTimeout")), 10, 16); err == nil && seconds > 0 {
			timeout = min(timeout, time.Duration(seconds)*time.Second)
		}
	}
	return timeout
}

func object(fields map[string]any, name string) map[string]any {
	value, _ := fields[name].(map[string]any)
	return value
}

func text(fields map[string]any, name string) string {
	switch value := fields[name].(type) {
	case string:
		return value
	case json.Number:
		return value.String()
	}
	return ""
}
