package handler

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-lambda-go/cfn"

	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/spec/props"
)

const (
	// maxAnswer is the most bytes that CloudFormation takes.
	maxAnswer = 4096
	// andMore ends a list from which something was cut.
	andMore = ",and more"
)

// encodeAnswer makes the answer fit, giving up first what matters least.
func encodeAnswer(event *event, answer owner.Answer) []byte {
	response := cfn.Response{
		Status: cfn.StatusSuccess, Reason: answer.Note, PhysicalResourceID: answer.PhysicalID,
		RequestID: event.requestID, StackID: event.Owner.StackID, LogicalResourceID: event.Owner.LogicalID,
		Data: map[string]any{},
	}
	if answer.Failure != "" {
		response.Status, response.Reason = cfn.StatusFailed, strings.ReplaceAll(answer.Failure, "\n", " ")
	}
	for name, value := range answer.Data {
		response.Data[name] = value
	}
	for {
		var body bytes.Buffer
		encoder := json.NewEncoder(&body)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(response) // It holds only strings.
		excess := body.Len() - maxAnswer
		if excess <= 0 {
			return body.Bytes()
		}
		shrink(&response, excess)
	}
}

func shrink(response *cfn.Response, excess int) {
	const shortReason = 200
	notRemoved, _ := response.Data[props.NotRemoved].(string)
	notRemoved = strings.TrimSuffix(notRemoved, andMore)
	switch {
	case len(response.Reason) > shortReason:
		response.Reason = clip(response.Reason, max(shortReason, len(response.Reason)-excess, len(response.Reason)/2))
	case strings.Contains(notRemoved, ",arn:"):
		response.Data[props.NotRemoved] = notRemoved[:strings.LastIndex(notRemoved, ",arn:")] + andMore
	case len(notRemoved) > shortReason && !strings.HasPrefix(notRemoved, "arn:"):
		response.Data[props.NotRemoved] = clip(notRemoved, len(notRemoved)/2) + andMore
	case len(response.Data) > 0:
		delete(response.Data, slices.MaxFunc(slices.Sorted(maps.Keys(response.Data)), func(a, b string) int {
			return cmp.Compare(len(response.Data[a].(string)), len(response.Data[b].(string)))
		}))
	default:
		// Only an event that CloudFormation did not send has ids this long.
		ids := []*string{&response.RequestID, &response.StackID, &response.LogicalResourceID, &response.PhysicalResourceID}
		longest := slices.MaxFunc(ids, func(a, b *string) int { return cmp.Compare(len(*a), len(*b)) })
		*longest = clip(*longest, len(*longest)/2)
	}
}

// clip shortens text to at most length bytes, marking the cut.
func clip(text string, length int) string {
	const mark = "..."
	return strings.ToValidUTF8(text[:max(length-len(mark), 0)], "") + mark
}
