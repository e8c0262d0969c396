// SPDX-License-Identifier: MIT
// The transfer table's file. method_test.cpp has the choices that go by it.
#include "fuzz.h"

#include <gmock/gmock.h>
#include <litmus_gpu.h>

#include <span>

extern "C" {
#include "device/transfer_table.h"
}

namespace {

using namespace rtgpu;
using namespace std::string_literals;
using testing::HasSubstr;
using Numbers = std::vector<uint64_t>;

const std::string title = "# rtgpu transfer table, format 1\n";
const std::string columns = "bytes,dma_in_ns,dma_out_ns,iorw_in_ns,iorw_out_ns\n";
const std::string clean = title + columns + "8,1,9,2,3\n4096,7900,6500,1600,4400\n";

// NOLINTBEGIN(bugprone-suspicious-missing-comma): a file takes several lines
const fuzz::Texts as_people_save_it = {
	clean,
	fuzz::as_utf16(clean),
	"\xef\xbb\xbf" + clean + "\r\n# measured in May\r\n",
	"My H100\r\r# rtgpu transfer table, format 1\rbytes\tdma_in_ns\tdma_out_ns\tiorw_in_ns\tiorw_out_ns\r"
	"8\t1\t9\t2\t3\r4096\t7900\t6500\t1600\t4400",
	"# rtgpu transfer table; format 1;;;\r\n;;;;\r\nBytes;DMA_in_ns;dma_out_ns;iorw_in_ns;iorw_out_ns;\r\n"
	"8;1,0;9,00;2;3;\r\n;;;;\r\n4096;7900;6500;1600;4400,0;\r\n",
	"\"# rtgpu transfer table\",\" format 1\",,,\n"
	"\"bytes\",\"dma_in_ns\",\"dma_out_ns\",\"iorw_in_ns\",\"iorw_out_ns\"\n"
	"\"8\", \"1.0\",9 ,2,3\n" +
		std::string(300, ' ') + "4096,7900,6500,1600,4400\n",
};
// NOLINTEND(bugprone-suspicious-missing-comma)

// Row by row. Empty if the table is refused.
Numbers load(const std::string &path)
{
	transfer_table table{};
	Numbers numbers;

	setenv("LGPU_TRANSFER_TABLE", path.c_str(), 1);
	if (transfer_table_load(&table, "any"))
		return {};
	EXPECT_TRUE(transfer_table_is_sound(&table));
	for (const lgpu_transfer_row &row : std::span(table.rows, table.count))
		numbers.insert(numbers.end(),
			       { row.bytes, row.dma_ns[LGPU_IN], row.dma_ns[LGPU_OUT],
				 row.iorw_ns[LGPU_IN], row.iorw_ns[LGPU_OUT] });
	return numbers;
}

// Every later release must open this file, so it never changes.
TEST(TransferFile, OneOfFormat1StillOpens)
{
	EXPECT_EQ(load(FIXTURE), (Numbers{ 1024, 7600, 6400, 1400, 1200, 65536, 9700, 7600, 6000,
					   68000, 1048576, 28000, 26000, 72000, 1100000 }));
}

TEST(TransferFile, IsReadAsEditorsAndSpreadsheetsSaveIt)
{
	const fuzz::MemoryFile file;

	for (const std::string &text : as_people_save_it)
		EXPECT_EQ(load(file.holding(text)),
			  (Numbers{ 8, 1, 9, 2, 3, 4096, 7900, 6500, 1600, 4400 }))
			<< text << lgpu_last_error();
}

TEST(TransferFile, WhatCouldBeMisreadIsRefusedWithItsPlace)
{
	const fuzz::MemoryFile file;
	const std::pair<std::string, const char *> cases[] = {
		{ "# rtgpu transfer table, format 2\nnew\n", ":1: format 2 is of a later release" },
		{ columns + "8,1,1,1,1\n", ":1: expected '# rtgpu transfer table, format 1'" },
		{ title + "bytes,dma_out_ns,dma_in_ns,iorw_in_ns,iorw_out_ns\n",
		  ":2: expected the columns" },
		{ title + columns + "8,1,1,1,7.000\n", ":3: expected a size" },
		{ clean + "#REF!,1,1,1,1\n", ":5: expected a size" },
		{ title + columns + "8,1,1,1,7,900\n", ":3: expected a size" },
		{ title + columns + "8,1,1,1,7\0\0\n"s, "is not text" },
		{ clean + std::string(65536, '\n'), "under 64 KiB" },
	};

	for (const auto &[text, cause] : cases) {
		EXPECT_EQ(load(file.holding(text)), Numbers{}) << text;
		EXPECT_THAT(lgpu_last_error(), HasSubstr(cause));
	}
}

TEST(Fuzz, ATransferTableIsSoundOrRefused)
{
	const fuzz::MemoryFile file;

	fuzz::run(as_people_save_it, 5000, [&](const std::string &text) {
		if (!load(file.holding(text)).empty())
			return true;
		EXPECT_THAT(lgpu_last_error(), testing::StartsWith(file.path + ":"));
		EXPECT_THAT(lgpu_last_error(), HasSubstr("run rtgpu calibrate"));
		return false;
	});
}

} // namespace
