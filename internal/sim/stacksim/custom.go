package stacksim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"
)

// request sends a custom resource its event and waits for the answer.
func (o *operation) request(ctx context.Context, action Action, old, r Resource) (Resource, error) {
	seconds, err := strconv.Atoi(cmp.Or(text(r.Properties["ServiceTimeout"]), "3600"))
	token := text(r.Properties["ServiceToken"])
	switch {
	case err != nil || seconds < 1 || seconds > 3600:
		return r, errors.New("ServiceTimeout must be a whole number from 1 to 3600")
	case token == "":
		return r, errors.New("ServiceToken is missing")
	case action == Update && o.phase == Forward && (token != old.Properties["ServiceToken"] || tokenChanged(old, r)):
		return r, errors.New("Modifying service token is not allowed.") //nolint:staticcheck,revive // CloudFormation's words.
	}
	atTopLevel := o.config.TimeoutAtTopLevel != (o.config.TimeoutMovesAfterCreate && action != Create)
	event := Event{
		RequestType: action, ServiceToken: token, StackID: r.StackID, RequestID: o.requestID(action, r),
		LogicalID: r.localID(), PhysicalID: r.PhysicalID, ResourceType: r.Type, ResourceProperties: sendable(r.Properties, atTopLevel),
	}
	if action == Update {
		event.OldResourceProperties = sendable(old.Properties, atTopLevel)
	}
	if atTopLevel {
		event.ServiceTimeout = text(r.Properties["ServiceTimeout"])
	}
	x := o.sign(event, o.phase)
	if o.config.OnSend != nil {
		o.config.OnSend(x)
	}
	if err := o.Deliver(x); err != nil {
		return r, err
	}
	o.locked(func() { o.result.Exchanges = append(o.result.Exchanges, x) })

	answer, err := x.wait(ctx, time.Duration(seconds)*time.Second)
	switch {
	case err != nil && ctx.Err() != nil:
		err = cancelled(action)
	case answer.Invalid != "":
		err = errors.New(answer.Invalid)
	}
	if err != nil {
		r.PhysicalID = cmp.Or(r.PhysicalID, o.generatedName(r, 128))
		return r, err
	}
	if o.config.OnAnswer != nil {
		o.config.OnAnswer(x, answer)
	}
	r.PhysicalID, r.Attributes = answer.PhysicalID, map[string]any{}
	if answer.Status == "FAILED" {
		return r, fmt.Errorf("the custom resource answered FAILED: %s", answer.Reason)
	}
	for name, value := range answer.Data {
		if _, isList := value.([]any); !isList {
			value = fmt.Sprint(value)
		}
		r.Attributes[name] = value
	}
	o.locked(func() { delete(o.stack.unfinished, o.requestKey(action, r)) })
	return r, nil
}

func tokenChanged(old, r Resource) bool {
	return r.Custom && old.token != "" && r.token != "" && old.token != r.token
}

func sendable(properties map[string]any, timeoutAtTopLevel bool) map[string]any {
	properties = maps.Clone(properties)
	if timeoutAtTopLevel {
		delete(properties, "ServiceTimeout")
	}
	return properties
}

func (o *operation) requestKey(action Action, r Resource) string {
	return r.LogicalID + " " + string(action) + " " + string(o.phase)
}

func (o *operation) requestID(action Action, r Resource) (id string) {
	key := o.requestKey(action, r)
	o.locked(func() {
		o.requests[key]++
		id = o.draw("request", key, strconv.Itoa(o.requests[key])).uuid()
		if o.config.ReuseRequestIDs && o.requests[key] == 1 {
			id = cmp.Or(o.stack.unfinished[key], id)
		}
		o.stack.unfinished[key] = id
	})
	return id
}
