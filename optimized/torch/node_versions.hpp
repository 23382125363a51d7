#pragma once

#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/saved_variable.h>

#include <concepts>
#include <memory>
#include <utility>
#include <vector>

// PyTorch 2.11 holds autograd nodes by shared_ptr, and 2.14 by intrusive_ptr.
namespace assay::torch_ops {

template <class Node>
concept Intrusive = std::derived_from<Node, c10::intrusive_ptr_target>;

/// Saved tensors, each with its position among the node's saved values.
using SavedTensors = std::vector<std::pair<std::size_t, torch::autograd::SavedVariable>>;

template <class Node>
class NodeWithTensors : public Node {
 protected:
  SavedTensors tensors_;
};

/// A weak reference keeps such a node from being destroyed, but must not keep its tensors.
template <Intrusive Node>
class NodeWithTensors<Node> : public Node {
 public:
  void release_resources() override {
    Node::release_resources();
    tensors_.clear();
  }

 protected:
  SavedTensors tensors_;
};

template <class Node, class Argument>
auto make_node(const Argument& argument) {
  if constexpr (Intrusive<Node>) {
    return c10::make_intrusive<Node>(argument);
  } else {
    // The plain deleter would overflow the stack on a long chain of nodes.
    return std::shared_ptr<Node>(new Node(argument), [](Node* node) { deleteNode(node); });
  }
}

template <class Pointer>
void announce_node([[maybe_unused]] const Pointer& node) {
#if __has_include(<torch/csrc/autograd/node_creation_hook.h>)
  torch::autograd::fire_node_creation_hooks(node);
#endif
}

}  // namespace assay::torch_ops
