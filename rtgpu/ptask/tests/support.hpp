// SPDX-License-Identifier: MIT
// What PTask's tests share. Their kernels come as source and as host code, so the same tests run on
// the emulated device and on a card.
#pragma once

#include <future>
#include <numeric>

#include <gmock/gmock.h>

#include <ptask.hpp>

#include "handles.h"

using namespace ptask;
using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

using Numbers = std::vector<int>;

constexpr uint32_t width = 300; // more than a thread block
constexpr Template row = Template::array<int>(width);
constexpr Timeout patience = 60s;

// Each test program says which it is for.
enum class Tested { emulated, stand_in, card };
extern const Tested tested;

// to = a + b
Kernel add_kernel();
// to = from * factor + 1, with the factor by value
Kernel scale_kernel();
// data += 1
Kernel increment_kernel();

Numbers numbers_from(int first);
Numbers contents(const Block &block);
// Whether the condition comes true within half a minute.
bool eventually(const std::function<bool()> &condition);

// Whether @action throws an Error with that code, whose cause has @part in it.
testing::AssertionResult throws(const std::function<void()> &action, int code, const char *part);

#define EXPECT_ERROR(statement, code, part) EXPECT_TRUE(throws([&] { statement; }, code, part))

// A ptask with one input and one output.
struct Stage {
	Ptask ptask;
	Port in, out;
};

// On the GPU: x * factor + 1.
Stage scale(Graph &graph, const std::string &name, int factor);
// On the CPU, or on the emulated GPU: calls @action, and passes its input on.
Stage relay(Graph &graph, const std::string &name, bool on_gpu, Function action = {});

struct Ends {
	Channel in, out;
};

// Connects them one after another.
Ends chain(Graph &graph, const std::vector<Stage> &stages, const ChannelParams &edges = {});

// Stops the ptasks that pass it until the test opens it.
class Gate {
public:
	void pass() const { opened.wait_for(patience); }
	void open() { opening.set_value(); }

private:
	std::promise<void> opening;
	std::shared_future<void> opened = opening.get_future();
};

class WithRuntime : public testing::Test {
protected:
	void SetUp() override;
	// A runtime in a new domain.
	Runtime start(RuntimeParams params = {}, lgpu_domain_params platform = {});

	std::unique_ptr<bench::Domain> domain;
};
