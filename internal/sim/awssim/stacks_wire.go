package awssim

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

func (s *Stacks) serve(req *request) (object, error) {
	switch req.Operation {
	case "ListStacks":
		return s.list(req), nil
	case "DescribeStacks", "ListStackResources", "DescribeStackEvents":
	default:
		return nil, req.unknown()
	}
	if req.Operation == "DescribeStacks" && req.Resource == "" {
		live := slices.DeleteFunc(s.newestFirst(req), func(stack Stack) bool { return stack.Status == deleted })
		return stackPage(s.c, req, "Stacks", live, Stack.describe), nil
	}
	stack, ok := s.find(req.Resource)
	switch {
	case !ok && req.Operation == "DescribeStackEvents":
		return nil, fail("ValidationError", "Stack [%s] does not exist", req.Resource)
	case !ok:
		return nil, fail("ValidationError", "Stack with id %s does not exist", req.Resource)
	case req.Operation == "DescribeStacks":
		return object{"Stacks": []object{stack.describe()}}, nil
	case req.Operation == "DescribeStackEvents":
		return s.describeEvents(req, stack), nil
	}
	lastEvent := map[string]time.Time{}
	for _, event := range s.events[stack.ID] {
		lastEvent[event.LogicalID] = event.Time
	}
	return stackPage(s.c, req, "StackResourceSummaries", stack.Resources, func(r StackResource) object {
		return object{"LogicalResourceId": r.LogicalID, "PhysicalResourceId": r.PhysicalID, "ResourceType": r.Type,
			"ResourceStatus": r.Status, "LastUpdatedTimestamp": cmp.Or(lastEvent[r.LogicalID], stack.LastUpdatedTime, stack.CreationTime)}
	}), nil
}

func stackPage[T any](c *Cloud, req *request, key string, items []T, describe func(T) object) object {
	items, next := page(c, req.Call, items, req.form.Get("NextToken"), "")
	var described []object
	for _, item := range items {
		described = append(described, describe(item))
	}
	return object{key: described, "NextToken": next}
}

// newestFirst returns the stacks of the request's region.
func (s *Stacks) newestFirst(req *request) []Stack {
	here := ":cloudformation:" + cmp.Or(req.region, s.c.Region) + ":"
	all := slices.DeleteFunc(slices.Clone(s.all), func(stack Stack) bool { return !strings.Contains(stack.ID, here) })
	slices.SortFunc(all, func(a, b Stack) int { return cmp.Or(b.CreationTime.Compare(a.CreationTime), cmp.Compare(a.ID, b.ID)) })
	return all
}

// list includes deleted stacks, unless the status filter leaves them out.
func (s *Stacks) list(req *request) object {
	var statuses []string
	for key, values := range req.form {
		if strings.HasPrefix(key, "StackStatusFilter.member.") {
			statuses = append(statuses, values...)
		}
	}
	all := slices.DeleteFunc(s.newestFirst(req), func(stack Stack) bool { return statuses != nil && !slices.Contains(statuses, stack.Status) })
	return stackPage(s.c, req, "StackSummaries", all, Stack.summary)
}

func (stack Stack) summary() object {
	return object{"StackId": stack.ID, "StackName": stack.Name, "StackStatus": stack.Status, "StackStatusReason": stack.Reason,
		"RootId": stack.RootID, "ParentId": stack.ParentID,
		"CreationTime": stack.CreationTime, "LastUpdatedTime": stack.LastUpdatedTime, "DeletionTime": stack.DeletionTime}
}

func (stack Stack) describe() object {
	out := stack.summary()
	out["DisableRollback"] = stack.DisableRollback
	for noun, values := range map[string]map[string]string{"Parameter": stack.Parameters, "Output": stack.Outputs} {
		var pairs []object
		for _, key := range slices.Sorted(maps.Keys(values)) {
			pairs = append(pairs, object{noun + "Key": key, noun + "Value": xmlText(values[key])})
		}
		if pairs != nil {
			out[noun+"s"] = pairs
		}
	}
	return out
}

// describeEvents lists newest first. A token holds how many events there were at
// the first page, so that later ones do not shift the pages that follow.
func (s *Stacks) describeEvents(req *request, stack Stack) object {
	events := s.events[stack.ID]
	count, token, paged := strings.Cut(req.form.Get("NextToken"), ":")
	if n, err := strconv.Atoi(count); paged && err == nil {
		events = events[:min(max(n, 0), len(events))]
	}
	newest := slices.Clone(events)
	slices.Reverse(newest)
	newest, next := pageOfSize(s.c, req.Call, newest, token, min(10*cmp.Or(s.c.behaviour.PageSize, 100), 100))
	var described []object
	for _, e := range newest {
		if limit := s.c.behaviour.EventPropertiesLimit; limit > 0 && len(e.Properties) > limit {
			e.Properties = e.Properties[:limit]
		}
		described = append(described, object{"EventId": e.id, "StackId": stack.ID, "StackName": stack.Name, "Timestamp": e.Time,
			"LogicalResourceId": e.LogicalID, "PhysicalResourceId": xmlText(e.PhysicalID), "ResourceType": e.Type,
			"ResourceStatus": e.Status, "ResourceStatusReason": e.Reason, "ResourceProperties": e.Properties})
	}
	if next != "" {
		next = strconv.Itoa(len(events)) + ":" + next
	}
	return object{"StackEvents": described, "NextToken": next}
}
